"""Reaching real Spark, and leaving it."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pyarrow as pa
import pytest
from commands import assay
from running import add_job, ended, people, read, remote, until, write
from servers import free_port

from assay import AssayError
from assay.engine import open_engine
from assay.engine.cluster.engine import ClusterEngine
from assay.engine.cluster.spark import Spark
from assay.workspace.model import Caller
from assay.workspace.runs.orders import Limits
from assay.workspace.service import Service
from assay.workspace.upgrades import open_database
from assay.workspace.worker.worker import Worker

pyspark = pytest.importorskip("pyspark")
ENDLESS = """
import os, pathlib, time

def work(engine, marker):
    def endless(local, part):
        pathlib.Path(marker).write_text(str(os.getpid()))
        time.sleep(600)

    engine.produce(1, endless)
"""


def started_task(marker):
    return int(until(lambda: marker.exists() and marker.read_text()))


def has_ended(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return True
    return False


@pytest.fixture(scope="module")
def connect_url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("connect"), free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
        "spark.local.dir": folder,
        "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    home = Path(pyspark.__file__).parent
    command = [home / "bin/spark-submit", "--master", "local[2]", *(f"--conf={k}={v}" for k, v in settings.items())]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    environment = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with (log := folder / "log").open("w") as file:
        server = subprocess.Popen(command, env=os.environ | environment, cwd=folder, stdout=file, stderr=file)
    try:
        until(lambda: "Spark Connect server started" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        yield f"sc://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def test_a_command_through_connect_is_quiet_and_agrees(connect_url, tmp_path):
    (path := tmp_path / "t.csv").write_text('n,note\n1,"a\nb"\n2,c\n2,c\n')
    done = assay("profile", path, "--json", "--engine", "spark", "--spark-url", connect_url)
    report = json.loads(done.stdout)
    assert (report["engine"], done.stderr) == ("spark", "")
    assert report["tables"] == json.loads(assay("profile", path, "--json").stdout)["tables"]


def test_rows_stream_through_connect_in_order(connect_url, monkeypatch):
    monkeypatch.setattr("assay.engine.cluster.sessions._RESULT_BYTES", 300)
    numbers = pa.table({"n": range(6)})
    with open_engine("spark", connect_url) as engine:
        table, _ = engine.produce(
            3, lambda local, at: (local.store(numbers.schema, numbers[2 * at :][:2].to_batches()), None)
        )
        assert pa.Table.from_batches(table.stream()) == numbers


def test_a_program_s_own_connect_session_is_left_alone(connect_url):
    from pyspark.sql.connect.session import SparkSession

    numbers = pa.table({"n": range(6)})
    own = SparkSession.builder.remote(connect_url).create()
    try:
        with open_engine("spark", connect_url) as engine:
            assert engine.load(numbers.schema, numbers.to_batches()).to_arrow() == numbers
        assert SparkSession.active() is own
    finally:
        own.stop()


def test_killing_a_client_of_connect_ends_its_tasks(connect_url, tmp_path):
    script = f"{ENDLESS}\nimport sys, assay.engine\nwork(assay.engine.open_engine('spark', sys.argv[1]), sys.argv[2])"
    with subprocess.Popen([sys.executable, "-c", script, connect_url, marker := tmp_path / "task"]) as client:
        try:
            until(lambda: marker.exists() or client.poll() is not None)
            assert client.poll() is None
            task = started_task(marker)
        finally:
            client.kill()
    until(lambda: has_ended(task))


def test_a_worker_carries_out_its_runs_on_spark(connect_url, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    (folder := tmp_path / "files").mkdir()
    with contextlib.closing(open_database()) as database:
        service = Service(database, Caller("local", "admin", is_local=True))
        service.add_source("files", str(folder))
        job = add_job(service, "Copy", read(source := people(folder / "in.csv")), write(copy := folder / "out.csv"))
        (worker := Worker(database, 1, Limits(engine="spark", spark_url=connect_url))).start()
        try:
            run = ended(service, remote(service).submit_job(job))
        finally:
            worker.stop()
        assert (run.error, run.status) == (None, "succeeded")
        assert service.run_result(run.id)["engine"] == "spark"
    assert copy.read_text() == source.read_text()


def test_leaving_the_engine_cancels_its_jobs(spark_backend, tmp_path):
    exec(ENDLESS, script := {})
    marker = tmp_path / "task"

    def wait_for_it():
        with contextlib.suppress(AssayError):
            script["work"](engine, str(marker))

    with ClusterEngine(Spark(None, 10**9)) as engine:
        (waiting := threading.Thread(target=wait_for_it, daemon=True)).start()
        task = started_task(marker)
    until(lambda: has_ended(task) and not waiting.is_alive())


def test_executors_with_another_version_are_refused(spark_backend, monkeypatch):
    monkeypatch.setattr("assay.engine.cluster.spark.versions", lambda: "assay-dq 0.0.0")
    with ClusterEngine(spark_backend) as engine, pytest.raises(AssayError, match=r"but this machine assay-dq 0\.0\.0"):
        engine.produce(1, print)


@pytest.mark.parametrize(
    ("options", "environment", "message"),
    [
        (["--engine", "spark"], {"JAVA_HOME": "/nowhere"}, "needs Java 17"),
        (["--engine", "spark", "--spark-url", "spark://127.0.0.1:{port}"], {}, "does not answer at spark://127.0.0.1:"),
        (["--engine", "spark", "--spark-url", "sc://127.0.0.1:{port}/;token=hunter2"], {}, "does not answer at sc://"),
        (["--engine", "spark", "--spark-url", "sc://127.0.0.1:{port}/;token=hunter2=="], {}, "write = as %3D"),
        (["--engine", "spark", "--spark-url", "sc://127.0.0.1:{port}?token=hunter2"], {}, "/;token=TOKEN"),
        (["--engine", "spark", "--spark-url", "sc://ann:hunter2@127.0.0.1:{port}"], {}, "/;token=TOKEN"),
        (["--engine", "spark"], {"SPARK_REMOTE": "127.0.0.1/;token=hunter2"}, "/;token=TOKEN"),
        (["--engine", "spark", "--spark-url", "lokal"], {}, "Check --spark-url"),
        (["--spark-url", "local"], {}, "goes with --engine spark"),
    ],
)
def test_what_is_missing_is_said_in_one_line(options, environment, message):
    options = [option.format(port=free_port()) for option in options]
    done = assay("profile", "-", *options, stdin="a\n1\n", status=2, env=os.environ | environment)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert "hunter2" not in line
