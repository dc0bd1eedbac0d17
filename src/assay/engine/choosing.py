"""The engine that `--engine` names."""

import importlib.util

from assay.engine.local import Engine
from assay.errors import AssayError, import_extra, unknown_name
from assay.memory import default_memory

ENGINES = ("duckdb", "spark")


def check_engine(name: str | None, spark_url: str | None) -> None:
    if name is not None and name not in ENGINES:
        raise unknown_name("engine", name, ENGINES)
    if spark_url and name != "spark":
        raise AssayError("--spark-url goes with --engine spark.")
    for module in ("pyspark", "cloudpickle") if name == "spark" else ():
        if not importlib.util.find_spec(module):  # a server checks this too, and has no use for the import
            import_extra(module, "spark", "--engine spark")


def open_engine(name: str | None = None, spark_url: str | None = None, memory: int | None = None) -> Engine:
    check_engine(name, spark_url)
    memory = default_memory() if memory is None else memory
    return _on_spark(spark_url, memory) if name == "spark" else _by_default(memory)


def _by_default(memory: int) -> Engine:
    return Engine(memory)


def _on_spark(url: str | None, memory: int) -> Engine:
    from assay.engine.cluster.spark import spark_engine

    return spark_engine(url, memory)
