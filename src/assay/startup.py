"""Settings for a process that is Assay's own, and not that of a program which uses the library."""

import gc
import os
import sys

from assay.memory import process_limits

_M_ARENA_MAX = -8
"""An option of `mallopt`, from glibc's malloc.h."""


class _WithoutFrames:
    """An import hook that hides pandas and Polars, which no command needs.

    Arrow imports pandas whenever it is installed, and ADBC imports Polars. That would double the start-up time, and
    start threads before a fork.
    """

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in ("pandas", "polars"):
            raise ModuleNotFoundError(name=name)


def tune_process() -> None:
    sys.meta_path.insert(0, _WithoutFrames)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin, and Assay's matrices are small
    gc.set_threshold(100_000)  # imports and results make many objects and next to no garbage
    if process_limits():
        _reserve_few_addresses()


def _reserve_few_addresses() -> None:
    """`ulimit -v` counts unused addresses too. Arrow's allocator would reserve 1 GB, and C's 64 MB for each thread."""
    import ctypes

    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "32MiB")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def allow_pandas() -> None:
    """Makes pandas and Polars importable again, for a library such as PySpark that cannot do without."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not _WithoutFrames]
