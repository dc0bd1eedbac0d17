"""The errors that users can act on. Each names the cause and the way out."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType

_LONGEST_NAME = 300


class AssayError(Exception):
    """Bad usage or bad input. Commands print the message and exit with status 2."""


def unknown_name(kind: str, name: str, known: Iterable[str], *, where: str = "") -> AssayError:
    """An error for a name that does not exist, with the nearest one that does."""
    names, name = list(known), name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."
    by_folded = {candidate.casefold(): candidate for candidate in names}
    message = f"There is no {kind} {name!r}{where and f' in {where}'}."
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return AssayError(f"{message} Did you mean {by_folded[nearest[0]]!r}?")
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return AssayError(f"{message} Choose from: {listed}." if names else message)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise AssayError(
            f"{purpose} needs Assay's {extra!r} extra. "
            f"Install Assay again by its path or git URL, as in: pip install '/path/to/assay[{extra}]'"
        ) from None
