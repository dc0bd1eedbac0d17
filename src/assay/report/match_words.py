"""Phrases about a match, which its reports share."""

import re
from collections.abc import Iterable, Iterator

from assay.matching.explaining import FieldEvidence
from assay.matching.summary import FieldUse, Match, Pair, Row
from assay.phrases import counted
from assay.report.text import printable, visible

_ROLES = {"url": "web address", "email": "email address", "phone": "phone number"}
_TELLING = 2
"""A field says little about a row if agreeing in it is worth fewer bits than this."""
_BANDS = (1, 2, 3, 4, 5, 10, 100, 1_000)
"""The largest entity size in each band of `bands`."""


def verdict(match: Match) -> str:
    rows = counted(match.rows, "row")
    if not match.duplicates:
        return f"Found no duplicates in {rows}"
    entities = counted(match.entities, "entity", "entities")
    return f"Found {counted(match.duplicates, 'duplicate')}: {rows} are {entities}"


def role(field: FieldUse) -> str:
    return _ROLES.get(field.role, field.role.replace("_", " "))


def columns(field: FieldUse) -> str:
    return " = ".join(map(visible, dict.fromkeys(field.columns.values()))) or f"({visible(field.name)}: no column)"


def unused(match: Match) -> dict[str, list[str]]:
    """Returns the columns that were left out, by the reason for it."""
    found: dict[str, list[str]] = {}
    for each in match.unused:
        name = f"{each.table}.{each.column}" if len(match.tables) > 1 else each.column
        found.setdefault(each.reason, []).append(visible(name))
    return {re.sub("^it ", "each ", reason) if len(names) > 1 else reason: names for reason, names in found.items()}


def bands(match: Match) -> Iterator[dict[str, str | int]]:
    """Yields how many entities have each number of rows. Larger sizes are counted together."""
    for low, high in zip((0, *_BANDS), (*_BANDS, match.rows), strict=True):
        if sizes := [size for size in match.sizes if low < size.rows <= high]:
            first = f"{sizes[0].rows:,}–" if len(sizes) > 1 else ""
            yield {"label": first + counted(sizes[-1].rows, "row"), "count": sum(size.entities for size in sizes)}


def bits(weight: float) -> str:
    return f"{weight:+.1f}".replace("-", "−") if round(weight, 1) else "0"


def chance(probability: float) -> str:
    if probability > 0.99:
        return ">99%"
    if probability < 0.01:
        return "<1%"
    return f"{probability:.0%}"


def row(match: Match, one: Row) -> str:
    return f"{one.row} ({visible(one.table)})" if len(match.tables) > 1 else str(one.row)


def decision(pair: Pair) -> str:
    return "merged" if pair.merged else "kept apart"


def gist(match: Match, values: Iterable[str | None]) -> str:
    """Returns a row's values on one line, the telling ones first. A full name that two fields read is given once."""
    ordered = sorted(zip(match.fields, values, strict=True), key=lambda pair: pair[0].typical < _TELLING)
    return " · ".join(dict.fromkeys(printable(" ".join(value.split())) for _, value in ordered if value))


def reasons(field: FieldEvidence) -> str:
    change = "lowered" if field.weight < field.usual_weight else "raised"
    return f"{change} from {bits(field.usual_weight)}, as {visible(' and '.join(field.reasons))}"


def caveat(match: Match, pair: Pair) -> str | None:
    """Returns why two rows were merged or kept apart, if their own evidence does not explain it."""
    own = pair.evidence
    if own.rule:
        return f"A rule overrules the weights: {visible(own.rule)}."
    if abs(own.probability - pair.probability) > 0.01:
        return f"With the other rows of their clusters, the probability is {chance(pair.probability)}."
    if pair.merged and own.probability < match.threshold:
        return "They are one entity through its other rows."
    if not pair.merged and own.probability >= match.threshold:
        return "They stay apart: the other rows of their entities speak against it, or the two share no bucket."
    return None
