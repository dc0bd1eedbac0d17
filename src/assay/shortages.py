"""Recognises that memory or disk space ran out, in whichever library that happened, and says so in one line."""

import contextlib
import errno
import re
import tempfile
from collections.abc import Iterator

from assay.errors import AssayError, first_line

NO_MEMORY = "Assay ran out of memory or threads. Allow it more, or lower --memory so that it spills to disk sooner."
_FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Arrow and DuckDB pass on each other's errors as text. Only its start is trusted, since the rest may quote a cell.
_DUCKDB_SPILL = re.compile(
    r"Out of Memory Error: failed to offload"
    r'|IO Error: Could not write file ".*duckdb_temp.*": (No space|Disk quota|File too large)'
)
_DUCKDB_BUDGET = re.compile(r"Out of Memory Error: .*\([\d.]+ \w+/[\d.]+ \w+ used\)")
_FAILED_ALLOCATION = re.compile(
    r"(Invalid Input Error: reading the stream registered as '\w+' failed: )?(Unknown error: )?"
    r"(Out of [Mm]emory|Failed to launch worker thread|can't start new thread|can't allocate lock)"
)
_NO_ROOM_FOR_LIBRARY = re.compile(r"failed to map segment|cannot map zero-fill|Cannot allocate memory|std::bad_alloc")


class ShortageError(AssayError):
    """Memory or disk space ran out. Neither the input nor the usage is at fault."""


def shortage_behind(error: BaseException | None) -> ShortageError | None:
    """Returns the error to show instead of this one, if this one comes from a lack of memory or of disk space.

    It also looks at the errors that led to this one: a reader may have taken a failed allocation for a damaged file.
    """
    cause = error
    while isinstance(cause, Exception):
        if shortage := _recognised(cause):
            says_so_already = isinstance(error, AssayError) and str(shortage) in str(error)
            return None if says_so_already else shortage
        cause = cause.__context__
    return None


def cause_for_users(error: Exception) -> str | None:
    """Gives the cause of an error that users can act on, and None for a fault of Assay's own."""
    if shortage := shortage_behind(error):
        return str(shortage)
    if isinstance(error, OSError):
        return str(system_error(error))
    return str(error) if isinstance(error, AssayError) else None


@contextlib.contextmanager
def spilling() -> Iterator[None]:
    """Surrounds writes to the temporary folder, so that its lack of room is not blamed on a source or an output."""
    try:
        yield
    except OSError as error:
        if error.errno in _FULL_DISK:
            raise _no_room_to_spill() from None
        raise


def system_error(error: OSError) -> AssayError:
    """Words an error of the operating system that no code nearer to its cause has explained."""
    cause = first_line(error.strerror or error)
    if error.filename:
        return AssayError(f"Cannot use {error.filename}: {cause}.")
    if error.errno in _FULL_DISK:
        return AssayError(f"{cause}. Make room on the disk of the output, of TMPDIR or of the workspace.")
    return AssayError(f"{cause}.")


def _recognised(error: Exception) -> ShortageError | None:
    if isinstance(error, AssayError):
        return error if isinstance(error, ShortageError) else None
    text = str(error)
    if _DUCKDB_SPILL.match(text):
        return _no_room_to_spill()
    if _DUCKDB_BUDGET.match(text):
        return ShortageError("The work does not fit in the memory allowed. Raise --memory.")
    if (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, ImportError) and _NO_ROOM_FOR_LIBRARY.search(text))
        or _FAILED_ALLOCATION.match(text)
    ):
        return ShortageError(NO_MEMORY)
    return None


def _no_room_to_spill() -> ShortageError:
    return ShortageError(
        f"There is no room left for temporary files in {tempfile.gettempdir()}. "
        "Make room, set TMPDIR to a larger disk, or raise --memory."
    )
