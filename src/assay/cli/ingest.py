"""`assay ingest`."""

import click


@click.group()
def ingest() -> None:
    """."""
