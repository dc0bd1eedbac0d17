"""`assay match`."""

import click


@click.group()
def match() -> None:
    """."""
