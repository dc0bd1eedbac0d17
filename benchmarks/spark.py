"""Assay on a standalone Spark cluster on this machine: one executor beside two, and a profile beside Spark's own."""

import argparse
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import tpch

LOOPBACK = "127.0.0.1"
# Each script defines `work(path)`. A first call on a small file starts the executors and loads their code.
TIMED = """
import sys, time
url, small, large = sys.argv[1:]
{script}
start = time.perf_counter()
work(small)
middle = time.perf_counter()
work(large)
print(middle - start, time.perf_counter() - middle)
"""
PROFILE = """
import assay
work = lambda path: assay.profile(path, engine="spark", spark_url=url)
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
def cluster(workers):
    """Each worker has one core, and starts an executor process of its own. Gives the master's URL."""
    import pyspark

    home, port = Path(pyspark.__file__).parent, free_port()
    url = f"spark://{LOOPBACK}:{port}"
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        settings = {
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_LOCAL_DIRS": folder,
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        }

        def start(name, *arguments):
            command = [home / "bin/spark-class", f"org.apache.spark.deploy.{name}", "--host", LOOPBACK]
            command += ["--webui-port", str(free_port()), *arguments]
            with (log := Path(folder, f"{time.time_ns()}.log")).open("w") as file:
                process = subprocess.Popen(command, env=os.environ | settings, stdout=file, stderr=file)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            while not any(words in log.read_text() for words in ("elected leader", "Successfully registered")):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.2)

        start("master.Master", "--port", str(port))
        for number in range(workers):
            start("worker.Worker", "--cores", "1", "--memory", "3g", "--work-dir", f"{folder}/{number}", url)
        yield url


def timed(script, url, small, large):
    """The seconds for starting up with the small file, and for the large one after it."""
    settings = {
        "SPARK_LOCAL_IP": LOOPBACK,
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_SUBMIT_ARGS": "--executor-memory 3g pyspark-shell",
    }
    command = [sys.executable, "-P", "-c", TIMED.format(script=script), url, small, large]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return tuple(map(float, done.stdout.split()[-2:]))


def report(work, ours, other):
    sides = [f"{seconds:.1f} s, after {start:.1f} s to start" for start, seconds in (ours, other)]
    print(f"| {work} | {sides[0]} | {sides[1]} | {ours[1] / other[1]:.2f} × |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor")
    files = tpch(0.01) / "lineitem.csv", tpch(parser.parse_args().scale) / "lineitem.csv"

    with cluster(workers=1) as url:
        alone = timed(PROFILE, url, *files)
    with cluster(workers=2) as url:
        shared = timed(PROFILE, url, *files)
        report("Profile of `lineitem`: two executors, beside one", shared, alone)
        report("The same, beside `summary()` and exact distinct counts", shared, timed(SUMMARY, url, *files))


if __name__ == "__main__":
    main()
