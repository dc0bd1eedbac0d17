"""Input past these limits is refused. They stand well above real use."""

from assay.errors import AssayError

MAX_LINE_BYTES = 16 << 20
MAX_COLUMNS = 20_000
MAX_JSON_DEPTH = 64
MAX_SHEET_CELLS = 100_000_000
MAX_SPARSENESS = 100
"""A sheet or a JSON file may span this many cells for each that holds a value, or `ALWAYS_CELLS` if that is more."""
ALWAYS_CELLS = 1 << 24
MAX_UNPACKED_RATIO = 500
"""A compressed file may unpack to this many times its size, or to `ALWAYS_UNPACKED_BYTES` if that is more."""
ALWAYS_UNPACKED_BYTES = 256 << 20
MAX_DECODED_RATIO = 100_000
"""The ratio for the decoded values of a Parquet file, in which a run of equal values takes next to no room."""


def check_columns(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise AssayError(f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Split it into parts.")


def check_unpacked(
    name: str,
    *,
    packed: int,
    unpacked: int,
    ratio: int = MAX_UNPACKED_RATIO,
    advice: str = "If you trust it, unpack it first.",
) -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, ratio * packed):
        raise AssayError(f"{name} unpacks to more than {ratio:,} times its size, which is the limit. {advice}")


def is_too_sparse(*, cells: int, filled: int) -> bool:
    return cells > max(ALWAYS_CELLS, MAX_SPARSENESS * filled)
