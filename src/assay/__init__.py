"""Assay: an open data-quality workbench."""

import importlib
from typing import TYPE_CHECKING

from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.api.profile import ProfileResult, profile

__all__ = ["AssayError", "ProfileResult", "profile"]

_HOMES = {"profile": "profile", "ProfileResult": "profile"}


def __getattr__(name: str) -> object:
    """Imports each analysis on first use, so that a command loads only its own."""
    if name not in _HOMES:
        raise AttributeError(f"module 'assay' has no attribute {name!r}")
    return getattr(importlib.import_module(f"assay.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
