"""The small files that `job execute` reads whole."""

from pathlib import Path

from assay.errors import AssayError

MOST_BYTES = 1 << 20


def read_small_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise AssayError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise AssayError(f"{path} is larger than {MOST_BYTES >> 20} MB, the limit for a property or layout file.")
    return content
