"""Settings for a process that is Assay's own, and not that of a program which uses the library."""

import gc
import os
import sys

from assay.memory import process_limits

_M_ARENA_MAX = -8
"""An option of `mallopt`, from glibc's malloc.h."""


class _WithoutFrames:
    """Arrow imports pandas whenever it is installed, and ADBC Polars. That would double the start-up time, and start
    threads before a fork. No command needs either.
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
    """`ulimit -v` counts addresses that are only reserved: 1 GB by Arrow's allocator, and 64 MB a thread by C's."""
    import ctypes

    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "32MiB")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def allow_pandas() -> None:
    """For a library that cannot do without it."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not _WithoutFrames]
