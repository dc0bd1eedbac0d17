"""Pickles the kernels, results and exceptions that travel between the driver and its tasks."""

import io
import pickle
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import pyarrow as pa


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, pa.Array):  # a slice would take along all that it was cut from
            return pa.concat_arrays([thing]).__reduce__()
        if isinstance(thing, Exception) and type(thing).__module__.startswith("assay."):
            return _exception, (type(thing), thing.args), vars(thing)
        return super().reducer_override(thing)


def _exception(kind: type[Exception], args: tuple[object, ...]) -> Exception:
    """Rebuilds an exception without calling `__init__`, which may take other arguments than it stores."""
    return kind.__new__(kind, *args)


def pack(thing: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(thing)
    return file.getvalue()


def unpack(data: bytes | pa.Buffer) -> Any:
    return pickle.loads(data)
