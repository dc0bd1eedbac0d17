"""`assay check`."""

import contextlib
import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import assay
from assay.api.result import check_reports
from assay.cli import message_of, options
from assay.cli.output import progress_bar, show, wrote
from assay.errors import AssayError
from assay.files import check_distinct, check_not_input, write_texts
from assay.sources.formats import WORKBOOK_COPIES
from assay.sources.paths import first_bytes

_XML_HEAD_BYTES = 1_000


@click.command(epilog=options.SOURCES_HELP)
@options.sources
@options.as_json
@options.output("Also write a report (.html), JUnit (.xml), JSON (.json) or the marked workbook (.xlsx, .xlsm).")
@options.rules("Rules of Assay, dbt, Soda, Great Expectations or a data contract; or a folder of them.")
@click.option("--rules-only", is_flag=True, help="Check the rules and look for nothing else, which is faster.")
@click.option("--key", metavar="A,B", default="", help="Name rows by these columns. Default: the table's declared key.")
@click.option("--min-score", metavar="N", type=float, help="Fail if a table scores less.")
@options.file("--baseline", "Fail on drift from this saved profile.")
@options.file("--cells", "Write every flagged cell.")
@options.file("--bad-rows", "Write every row that broke a rule. With {table} in its name, each table gets a file.")
@options.narrowing
@options.privacy
@options.reading
def check(sources: tuple[str, ...], as_json: bool, output: tuple[Path, ...], key: str, **keywords: Any) -> None:
    """Find the wrong cells, and test rules. Exits with 1 if a rule fails."""
    inputs = [*sources, keywords["baseline"], *keywords["rules"]]
    marked = [path for path in output if path.name.lower().endswith(WORKBOOK_COPIES)]
    try:
        check_reports(output, [*assay.CheckResult.FORMATS, *WORKBOOK_COPIES], inputs)
        check_distinct([*output, keywords["cells"], keywords["bad_rows"]])
        with progress_bar() as progress:
            result = assay.check(*sources, key=_names(key), marked=marked, progress=progress, **keywords)
        result.save(*(path for path in output if path not in marked))
    except BaseException as error:
        for path in output:
            with contextlib.suppress(AssayError, OSError):  # The first error is the one to tell.
                _report_to_ci(path, inputs, error)
        raise
    show(result, as_json=as_json)
    wrote(output)
    raise SystemExit(0 if result.passed else 1)


def _report_to_ci(path: Path, inputs: Sequence[object], error: BaseException) -> None:
    """Writes the error to a JUnit output, so that CI does not show an earlier run's results.

    Only such results are replaced, since the check may have stopped before it knew all of its inputs.
    """
    from assay.report import junit

    if not path.name.lower().endswith(".xml"):
        return
    check_not_input(path, inputs)
    if path.exists() and path.stat().st_size and b"<testsuite" not in first_bytes(path, _XML_HEAD_BYTES):
        return
    cause = message_of(error) if isinstance(error, Exception) else "The check was interrupted."
    write_texts(
        {path: junit.render_error(cause or "This is a fault of Assay's own. Its error output has the details.")}
    )


def _names(listed: str) -> list[str]:
    return [name.strip() for row in csv.reader(listed.splitlines(), skipinitialspace=True) for name in row]
