"""The `mpxdata` command."""

from pathlib import Path
from typing import Any

import click

from assay.cli import options
from assay.cli.hub import load_or_ask, reading_of


@click.command("mpxdata", context_settings={"help_option_names": ["-help", "-h", "--help"], "max_content_width": 120})
@click.option("-template", "template", type=options.FILE, metavar="FILE", required=True, help="The XML job template.")
@click.option("-contextId", "context_id", metavar="ID", required=True, help="Names the hub, and the work directory.")
@click.option("-workDir", "work_dir", metavar="DIR", help="Holds the work directory. Default: work, in ASSAY_HOME.")
@click.option("-ixnCode", "mode", metavar="MEMPUT|MEMCOMPUTE", help="Load the members, or write UNL files.")
@click.option("-inpFile", "file", metavar="FILE", help="The input, from the work directory.")
@click.option(
    "-overwrite", "--overwrite", is_flag=True, help="Load even if most known members change beyond recognition."
)
@options.engine
@options.as_json
@click.version_option(None, "-version", "--version", package_name="assay-dq", message="mpxdata (Assay) %(version)s")
def mpxdata(
    template: Path,
    context_id: str,
    work_dir: str | None,
    mode: str | None,
    file: str | None,
    overwrite: bool,
    as_json: bool,
    **engine: Any,
) -> None:
    """Load an extract of members into an Assay hub, or derive their UNL files. Flags overrule the template."""
    from assay.compat.mpxdata.template import read_template, settings_text
    from assay.hub.places import check_name

    check_name(context_id)
    extract = read_template(template, {"ixnCode": mode, "inpFile": file})
    settings = settings_text(context_id, extract)
    reading = reading_of(engine)
    load_or_ask(
        lambda place, sure: place.run_extract(context_id, extract, settings, work_dir, reading, sure),
        overwrite,
        as_json,
    )
