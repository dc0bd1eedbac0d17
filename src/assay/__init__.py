"""Assay: an open data-quality workbench."""

import importlib
from typing import TYPE_CHECKING

from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.api.check import CheckResult, check
    from assay.api.diff import DiffResult, diff
    from assay.api.fix import FixResult, fix
    from assay.api.keys import KeysResult, keys
    from assay.api.match import MatchResult, match
    from assay.api.profile import ProfileResult, profile
    from assay.api.rules import convert, load_rules
    from assay.api.suggest import SuggestResult, suggest
    from assay.jobs.api import RunResult, run

__all__ = [
    "AssayError",
    "CheckResult",
    "DiffResult",
    "FixResult",
    "KeysResult",
    "MatchResult",
    "ProfileResult",
    "RunResult",
    "SuggestResult",
    "check",
    "convert",
    "diff",
    "fix",
    "keys",
    "load_rules",
    "match",
    "profile",
    "run",
    "suggest",
]
_OTHER_MODULES = {"convert": "assay.api.rules", "load_rules": "assay.api.rules", "run": "assay.jobs.api"}
"""Any other function, and the class of its result, is in the module of `assay.api` that has its name."""


def __getattr__(name: str) -> object:
    """Imports each analysis on first use, so that a command loads only its own."""
    if name not in __all__:
        raise AttributeError(f"module 'assay' has no attribute {name!r}")
    command = name.removesuffix("Result").lower()
    return getattr(importlib.import_module(_OTHER_MODULES.get(command, f"assay.api.{command}")), name)


def __dir__() -> list[str]:
    return __all__
