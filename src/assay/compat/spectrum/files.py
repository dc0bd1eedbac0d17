"""The small files that `job execute` reads whole."""

from pathlib import Path

from assay import documents

MOST_BYTES = 1 << 20


def read_small_file(path: Path) -> bytes:
    return documents.read_small_file(path, MOST_BYTES)
