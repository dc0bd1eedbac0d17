"""Runs a DataCleaner job, or writes it as an Assay job."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from assay.api.context import read_context
from assay.compat.datacleaner import text
from assay.compat.datacleaner.configuration import Configuration, argument_path, home
from assay.compat.datacleaner.markup import read_xml
from assay.compat.datacleaner.plan import DatastoreUrl, JobPlan, literal
from assay.compat.datacleaner.translation import translate
from assay.documents import Document
from assay.jobs.api import RunResult
from assay.jobs.definition import define
from assay.jobs.host import LocalHost
from assay.jobs.planner import carry_out, plan
from assay.jobs.wiring import JobContext, as_job_option
from assay.progress import Progress
from assay.sources.flags import Advice

_PASSWORD_NOTE = "# Database passwords are left out. Set PGPASSWORD or MYSQL_PWD before `assay run`.\n"


@dataclass(frozen=True)
class Translated:
    path: Path
    name: str
    plan: JobPlan

    @classmethod
    def of(
        cls, job: Path, conf: Path, properties: Path | None, datastore: str | None, variables: Mapping[str, str]
    ) -> "Translated":
        path = argument_path(job)
        root = read_xml(path, "job")
        with read_context({}) as context:
            translated = translate(root, Configuration(conf, properties, context), datastore, variables)
        name = next((node.text.strip() for node in root.all("job-metadata", "job-name")), "")
        return cls(path, name or path.stem.removesuffix(".analysis"), translated)

    def run(self, *, show_sensitive: bool, memory: str | None, progress: Progress) -> RunResult:
        steps = self.plan.steps(lambda place: literal(place.private if isinstance(place, DatastoreUrl) else str(place)))
        job = define(Document(self.path, b"", {"name": self.name, "steps": steps}), {})
        with read_context({"memory": memory, "progress": progress}) as context:
            host = LocalHost(self.path.parent)
            run = JobContext(job.document, host, context, values=True, show_sensitive=show_sensitive, word=_advised)
            plan(job, run)
            return RunResult(**vars(carry_out(job, run)))

    def files(self) -> list[Path]:
        """Lists the files that the job reads or writes."""
        places = [place for place in self.plan.places() if isinstance(place, Path)]
        return [self.path, *places]

    def as_text(self, result: RunResult) -> str:
        return text.render(self.plan, result)

    def as_yaml(self) -> str:
        """Returns the text of a job file. Its paths start at the option `home`, so it may be saved anywhere."""

        def spell(place: Path | DatastoreUrl) -> str:
            if isinstance(place, DatastoreUrl):
                return literal(place.public)
            if not place.is_relative_to(home()):
                return literal(str(place))
            return "${home}/" + literal(place.relative_to(home()).as_posix())

        steps = [_Step(step) for step in self.plan.steps(spell)]
        job = {"name": self.name, "options": {"home": os.fspath(home())}, "steps": steps}
        has_password = any(isinstance(url, DatastoreUrl) and url.private != url.public for url in self.plan.places())
        note = _PASSWORD_NOTE if has_password else ""
        return note + yaml.dump(
            job, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=118
        )


def _advised(advice: Advice) -> str:
    """Names a reading option for someone who has only DataCleaner's files."""
    if advice.option != "max_malformed":
        return as_job_option(advice)
    return (
        f"{as_job_option(advice)} of the job that `assay convert` prints. "
        "A text datastore is lenient with <fail-on-inconsistencies>false</fail-on-inconsistencies>"
    )


class _Step(dict[str, Any]):
    """A mapping that is written in YAML's block style, with one option on each line."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(_Step, lambda dumper, step: dumper.represent_mapping("tag:yaml.org,2002:map", step, False))
