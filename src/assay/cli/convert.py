"""`assay convert`."""

from collections.abc import Sequence
from pathlib import Path

import click

import assay
from assay.cli import options


@click.command()
@click.argument("file", metavar="FILE", type=options.FILE)
@click.option(
    "--conf",
    type=options.FILE,
    metavar="FILE",
    default="conf.xml",
    help="A DataCleaner job's configuration. Default: conf.xml.",
)
@options.file("--properties", "Settings that overrule the configuration's.")
@click.option("--datastore", metavar="NAME", help="Use this datastore in place of the job's own.")
@click.option(
    "--var", "variables", metavar="ID=VALUE", multiple=True, help="Set one of the job's variables. Repeatable."
)
def convert(file: Path, conf: Path, properties: Path | None, datastore: str | None, variables: Sequence[str]) -> None:
    """Print the rules of dbt, Soda, Great Expectations or a data contract, or a DataCleaner job, as Assay's YAML."""
    if file.is_dir() or file.suffix.lower() in (".yml", ".yaml", ".json"):
        if properties or datastore or variables:
            raise click.UsageError("--properties, --datastore and --var are for DataCleaner jobs.")
        print(assay.convert(file), end="")
        return
    from assay.compat.datacleaner.api import Translated

    given = options.settings(variables, "ID=VALUE")
    print(Translated.of(file, conf, properties, datastore, given).as_yaml(), end="")
