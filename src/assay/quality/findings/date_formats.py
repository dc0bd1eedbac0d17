"""Dates that are spelled differently from most in their column."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import from_numpy, where
from assay.values.counted import Counted
from assay.values.moments import MomentLayout, Moments, parse_moments

_USUAL_SHARE = 0.6


def find(column: Column) -> Iterator[Suspects]:
    if not column.is_moment or not column.is_stored_as_text or column.profile.distinct_patterns == 1:
        return
    layouts = column.total(lambda values: _count_layouts(column, values))
    styles: Counter[str] = Counter()
    for layout, cells in layouts.items():
        styles[_style(column, layout)] += cells
    ((usual, cells),) = styles.most_common(1)
    if len(styles) > 1 and cells >= _USUAL_SHARE * styles.total():
        noun = "time" if column.type == "time" else "date"
        reason = Reason("rare_format", f"The {noun} is written differently from most in the column.", "date_style")
        yield Suspects(reason, lambda values: _in_other_styles(column, values, usual))


def _read(column: Column, values: Counted) -> Moments:
    typing, is_time = column.typing, column.type == "time"
    return parse_moments(values.trimmed, day_first=typing.day_first, clock_only=is_time, latest_year=typing.latest_year)


def _count_layouts(column: Column, values: Counted) -> Counter[MomentLayout]:
    return Counter({layout: int(values.counts[at].sum()) for layout, at in _read(column, values).layouts.items()})


def _style(column: Column, layout: MomentLayout) -> str:
    """Programs leave out a time at midnight, so only the date's spelling counts where there is one."""
    # May is short without a full stop.
    spelling = layout.spelling(column.typing.day_first).replace("Mon.", "Mon")
    return spelling or ("12 hours" if "half" in layout.spans else "24 hours")


def _in_other_styles(column: Column, values: Counted, usual: str) -> pa.RecordBatch:
    moments = _read(column, values)
    is_odd, is_plain_date = np.zeros((2, len(values)), bool)
    for layout, positions in moments.layouts.items():
        is_odd[positions] = _style(column, layout) != usual
        is_plain_date[positions] = not layout.has_time and not layout.has_short_year
    if column.type != "date" or not re.fullmatch(r"YYYY.MM.DD|(DD.MM|MM.DD).YYYY", usual):
        return suspect(where(values.text, is_odd))
    # A date from another source may have day and month the other way round.
    is_certain = (is_plain_date & ~moments.is_two_way)[is_odd]
    days = from_numpy(moments.micros[is_odd], is_certain).cast(pa.timestamp("us"))
    respelled = pc.strftime(days, usual.replace("YYYY", "%Y").replace("MM", "%m").replace("DD", "%d"))
    return suspect(where(values.text, is_odd), respelled, is_certain & (column.typing.ambiguity is None))
