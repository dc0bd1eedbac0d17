"""Opens the engine that `--engine` names."""

import importlib.util

from assay.engine.local import Engine
from assay.errors import AssayError, import_extra, unknown_name
from assay.memory import default_memory

ENGINES = ("duckdb", "spark")


def check_engine(name: str | None, spark_url: str | None) -> None:
    """Raises `AssayError` if the options do not fit together, or if the engine is not installed."""
    if name is not None and name not in ENGINES:
        raise unknown_name("engine", name, ENGINES)
    if spark_url and name != "spark":
        raise AssayError("--spark-url goes with --engine spark.")
    if name == "spark":
        for module in ("pyspark", "cloudpickle"):
            if not importlib.util.find_spec(module):  # a server checks this too, and should not pay for the import
                import_extra(module, "spark", "--engine spark")


def open_engine(name: str | None = None, spark_url: str | None = None, memory: int | None = None) -> Engine:
    """Returns a new engine that may use `memory` bytes. Use it in a `with` block."""
    check_engine(name, spark_url)
    memory = default_memory() if memory is None else memory
    if name == "spark":
        from assay.engine.cluster.engine import ClusterEngine
        from assay.engine.cluster.spark import Spark

        return ClusterEngine(Spark(spark_url, memory), memory)
    return _by_default(memory)


def _by_default(memory: int) -> Engine:
    """Tests replace this function, to run whole commands on the cluster's logic."""
    return Engine(memory)
