"""`assay check`."""

from pathlib import Path
from typing import Any

import click

import assay
from assay.api.result import check_reports, errors_in_junit
from assay.cli import options
from assay.cli.output import progress_bar, show, wrote
from assay.files import check_distinct
from assay.sources.formats import WORKBOOK_COPIES


@click.command(epilog=options.SOURCES_HELP)
@options.sources
@options.as_json
@options.output("Also write a report (.html), JUnit (.xml), JSON (.json) or the marked workbook (.xlsx, .xlsm).")
@options.rules("Rules of Assay, dbt, Soda, Great Expectations or a data contract; or a folder of them.")
@click.option("--rules-only", is_flag=True, help="Check the rules and look for nothing else, which is faster.")
@options.names("--key", "Name rows by these columns. Default: the table's declared key.")
@click.option("--min-score", metavar="N", type=float, help="Fail if a table scores less.")
@options.file("--baseline", "Fail on drift from this saved profile.")
@options.file("--cells", "Write every flagged cell.")
@options.file("--bad-rows", "Write every row that broke a rule. With {table} in its name, each table gets a file.")
@options.narrowing
@options.privacy
@options.reading
def check(sources: tuple[str, ...], as_json: bool, output: tuple[Path, ...], **keywords: Any) -> None:
    """Find the wrong cells, and test rules. Exits with 1 if a rule fails."""
    inputs = [*sources, keywords["baseline"], *keywords["rules"]]
    marked = [path for path in output if path.name.lower().endswith(WORKBOOK_COPIES)]
    with errors_in_junit(output, inputs):
        check_reports(output, [*assay.CheckResult.FORMATS, *WORKBOOK_COPIES], inputs)
        check_distinct([*output, keywords["cells"], keywords["bad_rows"]])
        with progress_bar() as progress:
            result = assay.check(*sources, marked=marked, progress=progress, **keywords)
        result.save(*(path for path in output if path not in marked))
    show(result, as_json=as_json)
    wrote(output)
    raise SystemExit(0 if result.passed else 1)
