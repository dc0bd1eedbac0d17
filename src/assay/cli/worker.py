"""`assay worker`."""

import signal
import sys

import click

from assay.cli import options


@click.command()
@click.option("--workers", metavar="N", type=click.IntRange(1, 256), default=2, help="Runs at a time. Default: 2.")
@options.run_limits
def worker(workers: int, memory: str | None, time_limit: int | None, engine: str | None, spark_url: str | None) -> None:
    """Carry out the workspace's queued runs, and fire its schedules, until stopped."""
    from assay.workspace.runs.orders import Limits
    from assay.workspace.upgrades import open_database
    from assay.workspace.worker.worker import Worker

    working = Worker(open_database(), workers, Limits(memory, time_limit, engine, spark_url))
    try:
        working.start()
        print(f"Ready for {workers} at a time. Ctrl-C stops.", file=sys.stderr, flush=True)
        signal.pause()
    finally:
        working.stop()
