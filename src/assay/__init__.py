"""Assay: an open data-quality workbench."""

import importlib
from typing import TYPE_CHECKING

from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.api.check import CheckResult, check
    from assay.api.fix import FixResult, fix
    from assay.api.keys import KeysResult, keys
    from assay.api.match import MatchResult, match
    from assay.api.profile import ProfileResult, profile
    from assay.api.suggest import suggest
    from assay.jobs.api import RunResult, run

__all__ = [
    "AssayError",
    "CheckResult",
    "FixResult",
    "KeysResult",
    "MatchResult",
    "ProfileResult",
    "RunResult",
    "check",
    "fix",
    "keys",
    "match",
    "profile",
    "run",
    "suggest",
]


def __getattr__(name: str) -> object:
    """Imports each analysis on first use, so that a command loads only its own."""
    if name not in __all__:
        raise AttributeError(f"module 'assay' has no attribute {name!r}")
    command = name.removesuffix("Result").lower()
    return getattr(importlib.import_module("assay.jobs.api" if command == "run" else f"assay.api.{command}"), name)


def __dir__() -> list[str]:
    return __all__
