"""Translates overrides of a stage's file or layout into options of a job's steps, which Spectrum calls stages."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.compat.spectrum.layout import FileSchema, read_layout
from assay.errors import AssayError, unknown_name
from assay.workspace.jobs.model import StoredJob

Stages = dict[str, dict[str, Any]]
_FILE_OPTION = {"read": "source", "read-fixed-width": "source", "write": "to"}


@dataclass(frozen=True)
class Override:
    stage: str
    is_layout: bool
    target: str
    """The file or layout, as `PROTOCOL:PATH`."""


def stages_of(job: StoredJob) -> Stages:
    """Returns each step's options as the job file writes them, by the step's name."""
    from assay.documents import parse_document
    from assay.sources.names import unique_names

    stages: Stages = {}
    for step in parse_document(job.text.encode(), Path(job.name)).root["steps"]:
        stages[step.get("name") or unique_names([*stages, step["use"]])[-1]] = step
    return stages


def parse_overrides(text: str, stage_names: Iterable[str]) -> list[Override]:
    """Parses `--l`. Paths may hold commas, so an override starts only at a known stage or `NAME=PROTOCOL:`."""
    known = "".join(f"{re.escape(name)}|" for name in sorted(stage_names, key=len, reverse=True))
    head = rf"(?:^|,)\s*+({known}[^,=]*?[^,=\s](?=(?::schema|:file)?\s*=\s*\w+:))(:schema|:file)?\s*="
    before, *parts = re.split(head, text.strip().strip("“”"))
    if before or not parts:
        raise AssayError("--l takes STAGE=file:PATH or STAGE:schema=file:PATH, separated by commas.")
    return [
        Override(stage, kind == ":schema", target.strip())
        for stage, kind, target in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def translate(
    overrides: Sequence[Override], jobs: Sequence[Stages], layout_on_server: Callable[[str], FileSchema] | None
) -> list[Stages]:
    """Returns, for each job, the options to replace in each of its stages. With no server, all files are local."""
    changes: list[Stages] = [{} for _ in jobs]
    latest = {(override.stage, override.is_layout): override for override in overrides}
    for override in sorted(latest.values(), key=lambda override: override.is_layout):
        having = [(job[override.stage], own) for job, own in zip(jobs, changes, strict=True) if override.stage in job]
        if not having:
            raise unknown_name("stage", override.stage, {name: None for job in jobs for name in job})
        path, is_here = _locate(override, has_server=layout_on_server is not None)
        layout = None
        if override.is_layout:
            layout = layout_on_server(path) if layout_on_server and not is_here else read_layout(Path(path))
        for step, own in having:
            if step["use"] not in _FILE_OPTION:
                raise AssayError(f"The stage {override.stage!r} neither reads nor writes a file: it is {step['use']}.")
            options = _for_layout(step, layout) if layout else _for_file(step, path)
            own.setdefault(override.stage, {}).update(_literal(options))
    return changes


def _locate(override: Override, *, has_server: bool) -> tuple[str, bool]:
    """Returns the override's path, and whether that is on this machine."""
    protocol, colon, path = override.target.partition(":")
    if not (colon and re.fullmatch(r"\w{2,}", protocol)):
        raise AssayError(f"The override of {override.stage!r} needs a protocol, as in file:/data/a.csv.")
    if protocol.lower() not in ("file", "esclient"):
        raise AssayError(f"The protocol {protocol!r} is not supported. Use file: with a path.")
    is_here = protocol.lower() == "esclient" or not has_server
    if protocol.lower() == "esclient":
        if has_server and not override.is_layout:
            raise AssayError("The protocol 'esclient' is not supported for data on a server. Copy the file there.")
        _host, slash, rest = path.lstrip("/").partition("/")
        path = slash + rest
    if not path:
        raise AssayError(f"The override of {override.stage!r} names no file.")
    path = re.sub(r"^/+(?=[A-Za-z]:)|^/+(?=/)", "", path)
    return str(Path(path).absolute()) if is_here else path, is_here


def _for_file(step: dict[str, Any], path: str) -> dict[str, Any]:
    from assay.sources.writers import FORMATS

    options: dict[str, Any] = {_FILE_OPTION[step["use"]]: path}
    delimiter = {".csv": ",", ".tsv": "\t"}.get(Path(step.get("to") or "").suffix.lower())
    if delimiter and "delimiter" not in step and not path.lower().endswith(FORMATS):
        options["delimiter"] = delimiter  # An ending such as .txt names no format, so the stage keeps its own.
    return options


def _for_layout(step: dict[str, Any], layout: FileSchema) -> dict[str, Any]:
    return layout.for_writing() if step["use"] == "write" else layout.for_reading()


def _literal(options: dict[str, Any]) -> dict[str, Any]:
    """Escapes `${`, so that no path is taken to refer to one of the job's options."""
    return {key: value.replace("${", "$${") if isinstance(value, str) else value for key, value in options.items()}
