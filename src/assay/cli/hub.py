"""`assay hub`."""

import click


@click.group()
def hub() -> None:
    """."""
