"""Reaches Spark, quietly: through a driver that this process starts, or through Spark Connect."""

import atexit
import contextlib
import functools
import logging
import math
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame, Row, SparkSession

from assay.errors import AssayError
from assay.leftovers import Journal

_LOOPBACK = "127.0.0.1"
_REACH_SECONDS = 10
_DEFAULT_PORTS = {"sc": "15002", "spark": "7077"}
_SMALLEST_DRIVER_BYTES = 1 << 30
_RESULT_BYTES = 128 << 20
"""A Spark Connect server is asked for at most this much at a time."""
_CUTS = 8
"""A larger result is cut into this many, and so on. There are few, because each cut reads the whole frame."""
_MASTER = r"[^;=@]+"
_CONNECT_ADDRESS = r"sc://([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?(/(;[\w.-]+=[^;=\s]*)*)?"
_LIGHT_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseParallelGC -XX:MetaspaceSize=256m -XX:+UseTransparentHugePages"
"""The JVM only copies bytes, and its optimising compiler would take as much of the machine as that does."""


def _checkpoint(frame: DataFrame, *, is_durable: bool, eager: bool) -> DataFrame:
    return frame.checkpoint(eager) if is_durable else frame.localCheckpoint(eager)


class _Driven:
    """A session on a driver in this process. Its JVM lasts as long as the process, and later sessions use it again."""

    def __init__(self, url: str | None, memory: int) -> None:
        # No public call finds a running context without starting one, whose log would then go to the terminal.
        context = SparkContext._active_spark_context or _start_driver(url, memory)
        if url and url != context.master:
            raise AssayError(f"This process already uses Spark at {context.master}, and cannot use {url} too.")
        self.spark = SparkSession(context).newSession()

    def slots(self) -> int:
        return self.spark.sparkContext.defaultParallelism

    checkpoint = staticmethod(_checkpoint)

    def rows(self, frame: DataFrame) -> Iterator[Row]:
        return frame.toLocalIterator(prefetchPartitions=True)

    def close(self) -> None:
        with contextlib.suppress(Exception):  # Spark may be what failed
            self.spark.interruptAll()


class _Connected:
    """A session on a Spark Connect server.

    A server works on for minutes after its client is killed. So a watcher process waits for this one to end, which
    closes the watcher's standard input, and then releases the session.
    """

    def __init__(self, url: str) -> None:
        self.spark = _connect(url)
        self._url = _with_session_id(url, self.spark.session_id)
        self._watcher = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import sys; url = sys.stdin.read(); import {__name__} as m; m.release(url)"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._watcher.stdin
        self._watcher.stdin.write(self._url.encode())
        self._watcher.stdin.flush()
        self._checkpointers = ThreadPoolExecutor()
        self._clients: list[Any] = []
        self.slots = functools.cache(self._count_slots)

    def _count_slots(self) -> int:
        """A client cannot ask for the default parallelism, but Spark cuts a range into that many partitions."""
        last = self.spark.range(1 << 16).selectExpr("spark_partition_id() AS id").groupBy().max()
        [(last_partition,)] = last.collect()
        return int(last_partition) + 1

    def checkpoint(self, frame: DataFrame, *, is_durable: bool, eager: bool) -> DataFrame:
        """PySpark gives a checkpoint to the thread's active session, whichever session the frame came from.

        The caller's thread may have a session of the user's. So checkpoints are made on threads of this session's
        own, each of which has a client of this session as its active one.
        """
        from pyspark.sql.connect.session import SparkSession as ConnectSession

        def on_own_thread() -> DataFrame:
            if ConnectSession.getActiveSession() is None:
                self._clients.append(_impatient(ConnectSession.builder.remote(self._url).create()))
            return _checkpoint(frame, is_durable=is_durable, eager=eager)

        return self._checkpointers.submit(on_own_thread).result()

    def rows(self, frame: DataFrame) -> Iterator[Row]:
        """A server gathers a whole result before the client has read it, so it is asked for a little at a time."""
        frame = self.checkpoint(frame, is_durable=False, eager=False)
        return self._rows(frame, sorted(frame.selectExpr("place", "length(data) AS size").collect()))

    def _rows(self, frame: DataFrame, pieces: Sequence[Row]) -> Iterator[Row]:
        if len(pieces) == 1 or sum(piece.size for piece in pieces) <= _RESULT_BYTES:
            yield from sorted(frame.collect(), key=lambda row: row.place)
            return
        step = math.ceil(len(pieces) / _CUTS)
        for start in range(0, len(pieces), step):
            some = pieces[start : start + step]
            cut = frame.where(f"place BETWEEN {some[0].place} AND {some[-1].place}")
            yield from self._rows(self.checkpoint(cut, is_durable=False, eager=False), some)

    def close(self) -> None:
        self.spark.stop()
        self._checkpointers.shutdown(cancel_futures=True)
        for client in self._clients:
            client.release_session_on_close = False  # that was done above
            client.stop()
        self._watcher.kill()
        self._watcher.communicate()


Session = _Driven | _Connected


def open_session(url: str | None, memory: int) -> Session:
    """Opens a session on the master or Spark Connect server at `url`, or else on all cores of this machine."""
    url = url or os.environ.get("SPARK_REMOTE")
    if url and not re.fullmatch(_CONNECT_ADDRESS if url.startswith("sc:") else _MASTER, url):
        raise AssayError(  # Spark's own messages would repeat the address, with any token in it
            "--spark-url takes a master such as spark://host:7077, or an address such as sc://host:15002/;token=TOKEN. "
            "In a token, write = as %3D and ; as %3B."
        )
    warnings.filterwarnings("ignore", module="pyspark")
    for name in ("py4j", "pyspark"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    if url and url.startswith(("sc://", "spark://")):
        _check_reachable(url)
    return _Connected(url) if url and url.startswith("sc://") else _Driven(url, memory)


def release(url: str) -> None:
    """Ends the session that the URL names, with its jobs and its tables."""
    _connect(url).stop()


def _connect(url: str) -> Any:
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    return _impatient(ConnectSession(url))


def _impatient(spark: Any) -> Any:
    from pyspark.sql.connect.client.retries import DefaultPolicy

    spark.client.set_retry_policies([DefaultPolicy(max_retries=5)])  # by default it tries for ten minutes
    return spark


def _with_session_id(url: str, session_id: str) -> str:
    address, _, parameters = url.partition("/;")
    return ";".join(filter(None, [address.rstrip("/") + "/", parameters, f"session_id={session_id}"]))


def _check_reachable(url: str) -> None:
    """Fails quickly where Spark would take a minute. The message leaves out parameters, which may hold a token."""
    scheme, places = re.split("://|[/;]", url)[:2]
    for place in places.split(","):
        host, port = place.rsplit(":", 1) if re.search(r":\d+$", place) else (place, _DEFAULT_PORTS[scheme])
        with contextlib.suppress(OSError, OverflowError, UnicodeError):
            return socket.create_connection((host.strip("[]"), int(port)), _REACH_SECONDS).close()
    raise AssayError(f"Spark does not answer at {scheme}://{places}. Check --spark-url, and that Spark is running.")


def _start_driver(url: str | None, memory: int) -> SparkContext:
    url = url or "local[*]"
    settings = {
        "spark.app.name": "Assay",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master": url,
        "spark.speculation": "false",  # a task's second copy would keep a second copy of its part
        "spark.cleaner.periodicGC.interval": "1min",  # this is what frees tables that are no longer used
        "spark.cleaner.referenceTracking.cleanCheckpoints": "true",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    environment = {"PYSPARK_PYTHON": sys.executable}
    if re.match(r"local|spark://(127\.0\.0\.1|localhost):", url):
        settings |= {
            "spark.driver.bindAddress": _LOOPBACK,
            "spark.driver.host": _LOOPBACK,
            "spark.driver.defaultJavaOptions": _LIGHT_JVM,
            "spark.executor.defaultJavaOptions": _LIGHT_JVM,
            "spark.shuffle.compress": "false",
            "spark.shuffle.checksum.enabled": "false",
            "spark.python.unix.domain.socket.enabled": str(os.name == "posix"),
        }
        environment["SPARK_LOCAL_IP"] = _LOOPBACK
    if url.startswith("local"):
        journal = Journal()
        atexit.register(journal.clear)
        settings |= {
            "spark.driver.memory": f"{max(memory, _SMALLEST_DRIVER_BYTES) >> 20}m",
            "spark.local.dir": str(journal.scratch),
        }
    conf = SparkConf(loadDefaults=False).setAll(list(settings.items()))
    with tempfile.TemporaryFile() as log, _while_starting(environment):
        try:
            gateway = launch_gateway(conf, {"stdout": log, "stderr": log})  # type: ignore[no-untyped-call]
        except PySparkRuntimeError:
            log.seek(0)
            raise _not_started(log.read().decode(errors="replace")) from None
        return SparkContext(conf=conf, gateway=gateway)


def _not_started(log: str) -> AssayError:
    if re.search(r"JAVA_HOME|java: (No such|command not)|UnsupportedClassVersion", log):
        return AssayError("--engine spark needs Java 17 or later. Install it, or set JAVA_HOME to where it is.")
    found = re.search(r"(?:Exception|Error): (.+)", log)
    cause = found[1] if found else " ".join(log.split())[:300]
    return AssayError(f"Spark did not start: {cause.rstrip('.')}. Check --spark-url, and Spark's own settings.")


@contextlib.contextmanager
def _while_starting(environment: dict[str, str]) -> Iterator[None]:
    """Sets the variables that the user has not until the block ends, and then takes Ctrl-C back from Spark."""
    added = environment.keys() - os.environ.keys()
    handler = signal.getsignal(signal.SIGINT)
    os.environ.update({name: environment[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
