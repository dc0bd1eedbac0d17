"""Turns a run's stored JSON back into the dataclasses that it came from."""

import functools
import pkgutil
from typing import Any, TypeVar

import pydantic

Result = TypeVar("Result")
_ANALYSES = {
    "profile": "assay.api.profile:ProfileResult",
    "check": "assay.api.check:CheckResult",
    "rules": "assay.api.check:CheckResult",
    "keys": "assay.api.keys:KeysResult",
    "diff": "assay.api.diff:DiffResult",
    "match": "assay.api.match:MatchResult",
}
"""The class of an analysis's result, by the kind of its run or by what its step uses."""


def restored(kind: type[Result], plain: dict[str, Any]) -> Result:
    """Returns stored JSON as the dataclass `kind`."""
    result: Result = _adapter(list[kind]).validate_python([plain])[0]  # type: ignore[valid-type]
    return result


def restored_analysis(kind: str, plain: Any) -> Any:
    """Returns the stored JSON of an analysis as its result. What a user's own step reported stays as it is stored."""
    return restored(pkgutil.resolve_name(_ANALYSES[kind]), plain) if kind in _ANALYSES else plain


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    """`kind` is a list, because pydantic takes settings for a list of dataclasses and not for one alone."""
    return pydantic.TypeAdapter(kind, config={"alias_generator": lambda name: name.rstrip("_")})
