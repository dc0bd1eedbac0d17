"""`assay worker`."""

import signal
import sys

import click

from assay.cli import options


@click.command()
@click.option("--workers", "slots", metavar="N", type=click.IntRange(1, 256), default=2, help="Runs at a time: 2.")
@options.run_limits
def worker(slots: int, memory: str | None, time_limit: int | None, engine: str | None, spark_url: str | None) -> None:
    """Carry out the workspace's queued runs, and fire its schedules, until stopped."""
    from assay.workspace.database import open_database
    from assay.workspace.orders import Limits
    from assay.workspace.worker import Worker

    working = Worker(open_database(), slots, Limits(memory, time_limit, engine, spark_url))
    try:
        working.start()
        print(f"Ready for {slots} at a time. Ctrl-C stops.", file=sys.stderr, flush=True)
        signal.pause()
    finally:
        working.stop()
