"""The errors that users can act on. Each names the cause and the way out."""

import importlib
from collections.abc import Iterable
from types import ModuleType

from assay.phrases import first_few

_LONGEST_NAME = 300
_MOST_LISTED = 20


class AssayError(Exception):
    """Bad usage or bad input. Commands print the message and exit with status 2."""


def unknown_name(kind: str, name: str, known: Iterable[str], *, where: str = "") -> AssayError:
    """Returns an error for a name that does not exist. It suggests the nearest name that does, or else lists some."""
    import difflib

    names = list(known)
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}..."
    message = f"There is no {kind} {name!r} in {where}." if where else f"There is no {kind} {name!r}."
    if not names:
        return AssayError(message)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return AssayError(f"{message} Did you mean {by_folded[nearest[0]]!r}?")
    return AssayError(f"{message} Choose from: {first_few(names, _MOST_LISTED)}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise AssayError(
            f"{purpose} needs Assay's {extra!r} extra. "
            f"Install Assay again by its path or git URL, as in: pip install '/path/to/assay[{extra}]'"
        ) from None


def first_line(error: object) -> str:
    """Returns the first line of a library's error without its full stop, to quote inside a sentence."""
    return str(error).strip().partition("\n")[0].rstrip(".")
