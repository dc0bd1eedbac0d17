"""Times whole processes beside a peer, and makes the data for it."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "assay-benchmarks"


def program(name):
    return str(Path(sys.executable).with_name(name))


def assay(*arguments):
    return [program("assay"), *arguments]


def duckdb(sql):
    return [sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1]).fetchall()", sql]


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def cost(command, statuses=(0,), env=None):
    """The memory is that of the largest process: the command's, or one that it waits for, such as a workspace's run."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env={**os.environ, **(env or {})})
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        sys.exit(f"{command[:3]} ended with status {process.returncode}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def race(work, ours, peer, *, rounds=3, **options):
    """Alternates the two commands, and prints the best time of each as a row of a Markdown table."""
    runs = [(cost(ours, **options), cost(peer, **options)) for _ in range(rounds)]
    best, peers_best = (min(side) for side in zip(*runs, strict=True))
    print(f"| {work} | {best} | {peers_best} | {best.seconds / peers_best.seconds:.2f} × |", flush=True)


def made(name, make):
    """A cached file or folder. `make` gets the path to fill."""
    path = DATA / name
    if not path.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        make(partial := DATA / f"partial-{name}")
        partial.rename(path)
    return path


def tpch(scale):
    """A folder with the eight TPC-H tables as CSV."""

    def generate(folder):
        folder.mkdir(exist_ok=True)
        subprocess.run([program("tpchgen-cli"), "csv", "-s", str(scale)], cwd=folder, check=True)

    return made(f"tpch-{scale:g}", generate)


def from_query(name, sql):
    """Made in another process, because a child's peak memory starts at its parent's."""
    return made(name, lambda path: cost(duckdb(f"COPY ({sql}) TO '{path}'")))
