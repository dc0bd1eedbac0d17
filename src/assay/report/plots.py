"""The geometry of plots. Positions run from 0 to 100, and the templates draw them as SVG."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal

from assay.profiling.model import Bin
from assay.values.types import ValueType

_GAP = 0.14
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def percent(part: int, whole: int, least: float = 0) -> float:
    """Returns a bar's length. A part above zero gets at least `least`, so that one bad cell in a million shows."""
    return round(max(100 * part / whole, least), 1) if part else 0


def stack(counts: Sequence[int], least: float) -> list[tuple[float, float]]:
    """Returns the start and length of each part of a stacked bar."""
    lengths = [percent(count, sum(counts), least) for count in counts]
    scale = 100 / (sum(lengths) or 1)
    return [(round(sum(lengths[:at]) * scale, 1), round(length * scale, 1)) for at, length in enumerate(lengths)]


def bars_path(counts: Sequence[int], least: float) -> str:
    """Returns upright bars as one SVG path, in a box that is one unit wide for each bar and 100 high."""
    peak = max(counts)
    return "".join(
        f"M{at + _GAP / 2:g} 100v-{percent(count, peak, least):g}h{1 - _GAP:g}V100z"
        for at, count in enumerate(counts)
        if count
    )


def position(value: float | str | None, bins: Sequence[Bin], value_type: ValueType) -> float | None:
    """Returns where a value lies along a histogram whose bins are drawn equally wide, or None if values are hidden."""
    if value is None:
        return None
    target = _on_axis(str(value), value_type)
    for at, entry in enumerate(bins):
        if entry.from_ is None or entry.to is None:
            return None
        start, end = _on_axis(entry.from_, value_type), _on_axis(entry.to, value_type)
        if target < end:
            within = (target - start) / (end - start) if target > start else 0
            return round(100 * (at + float(within)) / len(bins), 1)
    return 100


def _on_axis(text: str, value_type: ValueType) -> Decimal:
    if value_type in ("integer", "decimal"):
        return Decimal(text)
    # A last bin ends after its last value, which may be later than any clock or calendar goes.
    try:
        if value_type == "time":
            moment = datetime.combine(date(1970, 1, 1), time.fromisoformat(text))
        else:
            moment = datetime.fromisoformat(text)
    except ValueError:
        return Decimal("Infinity")
    return Decimal((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds())
