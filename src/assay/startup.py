"""Settings for a process that is Assay's own, and not that of a program which uses the library."""

import gc
import os
import sys


class _WithoutPandas:
    """Arrow imports pandas whenever it is installed, which would double the start-up time. No command needs it."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def tune_process() -> None:
    sys.meta_path.insert(0, _WithoutPandas)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin, and Assay multiplies no matrices
    gc.set_threshold(100_000)  # imports and results make many objects and next to no garbage


def allow_pandas() -> None:
    """For a library that cannot do without it."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not _WithoutPandas]
