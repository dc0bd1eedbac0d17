"""`assay convert`."""

from collections.abc import Sequence
from pathlib import Path

import click

from assay.cli import options
from assay.errors import AssayError


@click.command()
@click.argument("job", metavar="JOB.xml", type=options.FILE)
@click.option(
    "--conf", type=options.FILE, metavar="FILE", default="conf.xml", help="Its configuration. Default: conf.xml."
)
@options.file("--properties", "Settings that overrule the configuration's.")
@click.option("--datastore", metavar="NAME", help="Use this datastore in place of the job's own.")
@click.option(
    "--var", "variables", metavar="ID=VALUE", multiple=True, help="Set one of the job's variables. Repeatable."
)
def convert(job: Path, conf: Path, properties: Path | None, datastore: str | None, variables: Sequence[str]) -> None:
    """Print a DataCleaner job as an Assay job."""
    from assay.compat.datacleaner.api import Translated

    print(Translated.of(job, conf, properties, datastore, parse_variables(variables)).as_yaml(), end="")


def parse_variables(settings: Sequence[str]) -> dict[str, str]:
    if not all("=" in setting for setting in settings):
        raise AssayError("A variable is set as ID=VALUE.")
    return dict(setting.split("=", 1) for setting in settings)
