"""Assay on a standalone Spark cluster on this machine: one executor beside two, and a profile beside Spark's own.

Each executor is held to one core, with its JVM's own threads and its Python workers. The driver may use any core, so
on a machine with two it has a whole one beside one executor, and competes with two. Linux only.
"""

import argparse
import collections
import contextlib
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import tpch
from match import people

LOOPBACK = "127.0.0.1"
PARTS = ("lineitem", "summary", "members")
CORES = sorted(os.sched_getaffinity(0))
USERS = ("driver's Python", "driver's JVM", "executors' JVMs", "Python workers")
# Each script defines `work(path)`. A first call on a small file starts the executors and loads their code.
TIMED = """
import sys
url, *paths = sys.argv[1:]
{script}
for path in paths:
    work(path)
    print(flush=True)
    sys.stdin.readline()
"""
PROFILE = """
import assay
work = lambda path: assay.profile(path, engine="spark", spark_url=url)
"""
MATCH = """
import assay
work = lambda path: assay.match(path, output="matched.csv", engine="spark", spark_url=url)
"""
SUMMARY = """
from pyspark.sql import SparkSession, functions
def work(path):
    spark = SparkSession.builder.master(url).config("spark.ui.enabled", "false").getOrCreate()
    table = spark.read.csv(path, header=True, inferSchema=True)
    table.summary().collect()
    table.select(*map(functions.count_distinct, table.columns)).collect()
"""


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def cluster(folder):
    """Gives the master's URL, and the workers. Each has a core of its own, and starts an executor for each driver."""
    import pyspark

    home, port = Path(pyspark.__file__).parent, free_port()
    url = f"spark://{LOOPBACK}:{port}"
    settings = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_DIRS": folder,
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dspark.master.rest.enabled=false",
    }
    with contextlib.ExitStack() as stack:

        def start(name, cores, *arguments):
            command = ["taskset", "-c", ",".join(map(str, cores)), home / "bin/spark-class"]
            command += [f"org.apache.spark.deploy.{name}", "--host", LOOPBACK, "--webui-port", str(free_port())]
            with (log := Path(folder, f"{time.time_ns()}.log")).open("w") as file:
                process = subprocess.Popen([*command, *arguments], env=os.environ | settings, stdout=file, stderr=file)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            while not any(words in log.read_text() for words in ("elected leader", "Successfully registered")):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.2)
            return process.pid

        start("master.Master", CORES, "--port", str(port))
        options = ["--cores", "1", "--memory", "3g", url]
        yield url, [start("worker.Worker", [core], "--work-dir", f"{folder}/{core}", *options) for core in CORES[:2]]


def below(parents):
    """The id of each descendant of these processes, whether it is a JVM, and the processor seconds that it has used."""
    children = collections.defaultdict(list)
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, rest = file.read_text().rpartition(")")
            fields = rest.split()
            seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
            children[int(fields[1])].append((int(file.parent.name), name.endswith("(java"), seconds))
    found = [child for parent in parents for child in children[parent]]
    for process, _, _ in found:
        found += children[process]
    return found


@dataclass(frozen=True)
class Phase:
    seconds: float
    processor: collections.Counter

    def __str__(self):
        shares = " | ".join(f"{self.processor[user]:.1f}" for user in USERS)
        return f"{self.seconds:.1f} | {self.processor.total():.1f} | {shares}"


def phase(driver, workers, used):
    """Waits for the driver's next line. `used` remembers the processes that have ended."""
    start, before, is_over = time.perf_counter(), dict(used), False
    while not is_over:
        is_over = select.select([driver.stdout], [], [], 1)[0]
        seconds = time.perf_counter() - start
        for process, is_jvm, total in below(workers):
            used[process] = USERS[3 - is_jvm], total
        for process, is_jvm, total in below([driver.pid]):
            used[process] = USERS[is_jvm], total
        used[driver.pid] = USERS[0], next(total for process, _, total in below([os.getpid()]) if process == driver.pid)
    processor = collections.Counter()
    for process, (user, total) in used.items():
        processor[user] += total - before.get(process, (user, 0))[1]
    return Phase(seconds, processor)


def timed(name, script, executors, files, url, workers, folder):
    """The phases of starting up with the small file, and of the large one after it."""
    settings = {
        "SPARK_LOCAL_IP": LOOPBACK,
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_SUBMIT_ARGS": f"--executor-memory 3g --total-executor-cores {executors} pyspark-shell",
    }
    while any(is_jvm for _, is_jvm, _ in below(workers)):  # the last driver's executors
        time.sleep(0.2)
    command, used, phases = [sys.executable, "-P", "-c", TIMED.format(script=script), url, *files], {}, []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with (
        (log := Path(folder, "driver.log")).open("w") as file,
        subprocess.Popen(command, env=os.environ | settings, cwd=folder, stderr=file, **pipes) as driver,
    ):
        for step in ("start", "work"):
            phases.append(phase(driver, workers, used))
            if not driver.stdout.readline():
                sys.exit(log.read_text())
            driver.stdin.write(b"\n")
            print(f"| {name} on {executors}: {step} | {phases[-1]} |", file=sys.stderr, flush=True)
    return phases


def compared(work, ours, other):
    sides = [f"{rest.seconds:.1f} s, after {start.seconds:.1f} s to start" for start, rest in (ours, other)]
    whole = sum(each.seconds for each in ours) / sum(each.seconds for each in other)
    return f"| {work} | {sides[0]} | {sides[1]} | {ours[1].seconds / other[1].seconds:.2f} ×; {whole:.2f} × in all |"


def bound(work, shared, alone):
    least, one = shared[1].processor.total() / len(CORES), alone[1].seconds
    return (
        f"{work}: two executors are {one / shared[1].seconds:.2f} × as fast as one. "
        f"Their processor time and the driver's fill {len(CORES)} cores for {least:.1f} s: at most {one / least:.2f} ×."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor, and millions of members")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    parts, members, rows, notes = set(arguments.only), round(arguments.scale * 10**6), [], []
    lineitem = [tpch(scale) / "lineitem.csv" for scale in (0.01, arguments.scale) if parts != {"members"}]
    persons = [people(count)[1] for count in (2_000, members) if "members" in parts]

    with tempfile.TemporaryDirectory() as folder, cluster(folder) as place:
        print(f"| Executors | Seconds | Processor seconds | {' | '.join(USERS)} |", file=sys.stderr)

        def scaling(work, script, files, *, beside_one):
            shared = timed(work, script, 2, files, *place, folder)
            if beside_one:
                alone = timed(work, script, 1, files, *place, folder)
                rows.append(compared(f"{work}: two executors, beside one", shared, alone))
                notes.append(bound(work, shared, alone))
            return shared

        if lineitem:
            ours = scaling("Profile `lineitem`", PROFILE, lineitem, beside_one="lineitem" in parts)
        if "summary" in parts:
            theirs = scaling("`summary()`", SUMMARY, lineitem, beside_one=False)
            rows.append(compared("Profile `lineitem` on Spark, beside `summary()` and distinct counts", ours, theirs))
        if persons:
            scaling(f"Match {members:,} people", MATCH, persons, beside_one=True)
    print(*notes, sep="\n", file=sys.stderr)
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
