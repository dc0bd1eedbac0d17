"""Opens a file that may lie on disk or on S3. On disk, a run's limits apply to it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

import pyarrow as pa

from assay import reach

if TYPE_CHECKING:
    from assay.sources.s3 import S3Path

AnyPath: TypeAlias = "Path | S3Path"


def open_binary(path: AnyPath) -> BinaryIO:
    return reach.open_file(path) if isinstance(path, Path) else path.open("rb")


def open_native(path: AnyPath) -> pa.NativeFile:
    """Opens the file for Arrow, which then reads it without Python's lock."""
    if not isinstance(path, Path):
        return path.open_native()
    with reach.open_file(path) as file:
        return pa.OSFile(os.dup(file.fileno()))


def first_bytes(path: AnyPath, count: int) -> bytes:
    with open_binary(path) as file:
        return file.read(count)


def is_in_reach(path: AnyPath) -> bool:
    """A path on S3 is in reach, because its URL was admitted before it was made."""
    return not isinstance(path, Path) or reach.current.allows(path)
