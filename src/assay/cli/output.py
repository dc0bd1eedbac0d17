"""What commands show: progress while they work, and then the result."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from assay.progress import Progress, silent

if TYPE_CHECKING:
    from assay.api.result import Result

_QUIET_SECONDS = 0.7


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shows a bar on a terminal only, and only once the work has proved long."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    from assay.report.text import printable

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task("Starting", total=None)
    delay = threading.Timer(_QUIET_SECONDS, bar.start)
    delay.start()
    try:
        yield lambda stage, done, total: bar.update(task, description=printable(stage), completed=done, total=total)
    finally:
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()


def show(result: "Result", *, as_json: bool, output: Sequence[Path] = ()) -> None:
    result.save(*output)
    if as_json:
        print(result.to_json(), end="", flush=True)
    else:
        from rich.console import Console

        Console(width=None if sys.stdout.isatty() or "COLUMNS" in os.environ else 100).print(result)
    wrote(output)


def wrote(paths: Sequence[Path]) -> None:
    for path in paths:
        print(f"Wrote {path}", file=sys.stderr)
