"""`assay convert`."""

from collections.abc import Sequence
from pathlib import Path

import click

from assay.cli import options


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

    given = options.settings(variables, "ID=VALUE")
    print(Translated.of(job, conf, properties, datastore, given).as_yaml(), end="")
