"""The `datacleaner` command."""

import sys
from pathlib import Path
from typing import Any

import click

from assay.cli import options
from assay.cli.output import progress_bar
from assay.errors import AssayError
from assay.files import check_output, write_texts

_COMPONENTS = ("ANALYZERS", "TRANSFORMERS", "FILTERS")
_SUBJECTS = (*_COMPONENTS, "DATASTORES", "SCHEMAS", "TABLES", "COLUMNS")


def _one_of(*words: str) -> dict[str, Any]:
    return {"type": click.Choice(words, case_sensitive=False), "metavar": f"[{' | '.join(words)}]"}


_PATH: dict[str, Any] = {"type": options.FILE, "metavar": "PATH"}


@click.command(
    "datacleaner", context_settings={"help_option_names": ["-usage", "-help", "--help"], "max_content_width": 120}
)
@click.option(
    "-conf",
    "-configuration",
    "--configuration-file",
    "conf",
    default="conf.xml",
    **_PATH,
    help="The XML file of datastores and reference data. Default: conf.xml.",
)
@click.option("-job", "--job-file", "job", **_PATH, help="The XML job to run.")
@click.option("-list", "subject", **_one_of(*_SUBJECTS), help="Print these, and run no job.")
@click.option(
    "-ds",
    "-datastore",
    "--datastore-name",
    "datastore",
    metavar="NAME",
    help="The datastore to list, or to run the job on in place of its own.",
)
@click.option("-s", "-schema", "--schema-name", "schema", metavar="NAME", help="The schema to list.")
@click.option("-t", "-table", "--table-name", "table", metavar="NAME", help="The table to list.")
@click.option(
    "-ot",
    "--output-type",
    default="TEXT",
    **_one_of("TEXT", "HTML", "SERIALIZED"),
    help="The result's form. SERIALIZED is Java's own, and is refused.",
)
@click.option("-of", "--output-file", **_PATH, help="Write here instead of printing.")
@click.option(
    "-var",
    "-v",
    "--variable",
    "variables",
    metavar="ID=VALUE",
    multiple=True,
    help="Set one of the job's variables. Repeatable.",
)
@click.option(
    "-properties", "--properties-file", "properties", **_PATH, help="Settings that overrule the configuration's."
)
@click.option("-runtype", "--runtype", **_one_of("LOCAL"), expose_value=False, help="Where to run the job.")
@options.show_sensitive
@options.memory
@click.version_option(None, "-version", "--version", package_name="assay-dq", message="datacleaner (Assay) %(version)s")
@click.pass_context
def datacleaner(
    context: click.Context, /, job: Path | None, subject: str | None, output_file: Path | None, **given: Any
) -> None:
    """Run DataCleaner's and AnalyzerBeans' jobs with Assay."""
    if not job and not subject:
        print(context.get_help())
        raise SystemExit(2 if sys.argv[1:] else 0)
    if output_file:
        check_output(output_file, [""], [job, given["conf"], given["properties"]])
    output = _result(job, output_file, given) if job else _listing(str(subject), given)
    if output_file:
        write_texts({output_file: output})
    else:
        print(output, end="")


def _result(job: Path, output_file: Path | None, given: dict[str, Any]) -> str:
    from assay.compat.datacleaner.api import Translated
    from assay.report.table_words import malformed
    from assay.report.text import printable

    if given["output_type"] == "SERIALIZED":
        raise AssayError(
            "-ot SERIALIZED is Java's own format. Use TEXT or HTML; or `assay convert`, then `assay run --json`."
        )
    translated = Translated.of(
        job, given["conf"], given["properties"], given["datastore"], options.settings(given["variables"], "ID=VALUE")
    )
    if output_file:
        check_output(output_file, [""], translated.files())
    with progress_bar() as progress:
        result = translated.run(show_sensitive=given["show_sensitive"], memory=given["memory"], progress=progress)
    for source in result.sources:
        notes = list(source.notes)
        if source.malformed.count:
            notes.append(f"Malformed, {malformed(source.malformed)}.")
        for note in notes:
            print(printable(f"datacleaner: {source.name}: {note}"), file=sys.stderr)
    return result.to_html() if given["output_type"] == "HTML" else translated.as_text(result)


def _listing(subject: str, given: dict[str, Any]) -> str:
    from assay.api.context import read_context
    from assay.compat.datacleaner import listings
    from assay.compat.datacleaner.configuration import Configuration

    if subject in _COMPONENTS:
        return listings.list_components(subject)
    with read_context({"memory": given["memory"]}) as context:
        configuration = Configuration(given["conf"], given["properties"], context)
        return listings.list_data(subject, configuration, given["datastore"], given["schema"], given["table"])
