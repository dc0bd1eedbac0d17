"""`assay run`."""

from pathlib import Path
from typing import Any

import click

import assay
from assay.cli import options
from assay.cli.output import progress_bar, show, wrote


@click.command()
@click.argument("job", metavar="JOB.yaml", type=options.FILE)
@click.option(
    "--set", "settings", metavar="OPTION=VALUE", multiple=True, help="Set one of the job's options. Repeatable."
)
@click.option("--dry-run", is_flag=True, help="Only validate the job against its sources' columns.")
@options.as_json
@options.output("Also write a report (.html) or the result (.json).")
@options.privacy
@options.engine
def run(job: Path, settings: tuple[str, ...], as_json: bool, output: tuple[Path, ...], **keywords: Any) -> None:
    """Run a job: read, cleanse, analyse and write in one flow. Exits with 1 if a check in it fails."""
    given = options.settings(settings, "OPTION=VALUE")
    with progress_bar() as progress:
        result = assay.run(job, given, progress=progress, output=output, **keywords)
    show(result, as_json=as_json)
    wrote(output)
    raise SystemExit(0 if result.status == "succeeded" else 1)
