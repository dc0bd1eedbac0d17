"""Assay: an open data-quality workbench."""

import importlib
from typing import TYPE_CHECKING

from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.api.check import CheckResult, check
    from assay.api.fix import FixResult, fix
    from assay.api.profile import ProfileResult, profile

__all__ = ["AssayError", "CheckResult", "FixResult", "ProfileResult", "check", "fix", "profile"]


def __getattr__(name: str) -> object:
    """Imports each analysis on first use, so that a command loads only its own."""
    if name not in __all__:
        raise AttributeError(f"module 'assay' has no attribute {name!r}")
    return getattr(importlib.import_module(f"assay.api.{name.removesuffix('Result').lower()}"), name)


def __dir__() -> list[str]:
    return __all__
