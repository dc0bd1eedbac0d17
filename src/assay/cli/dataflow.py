"""`assay dataflow`, Spectrum's word for a stored job."""

import click


@click.group()
def dataflow() -> None:
    """Spectrum's commands for stored jobs."""


@dataflow.command("list")
def list_dataflows() -> None:
    """Print the exact name of each stored job, one to a line."""
    from assay.workspace.connect import connect, every

    for job in every(connect().list_jobs, "name"):
        print(job.name)
