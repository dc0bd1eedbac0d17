"""How often a value occurs, beside how often the column's values do."""

import math

import numpy as np
import pyarrow.compute as pc

from assay.quality.findings.column import CODE_LISTS, PEOPLE
from assay.quality.findings.evidence.lineup import FEWEST_CELLS, Lineup, Observations, Sign
from assay.quality.findings.model import Reason
from assay.quality.findings.outliers import CODE_HEADER
from assay.values.buffers import Ints, as_numpy, matches

STRAY = Reason("rare_value", "The value is rare, in a column that otherwise keeps to a few common ones.")
COPIED = Reason("rare_value", "The value is repeated, in a column where most values occur once.", "repeated")
_VALUES_ONCE, _CELLS_ONCE = 0.75, 0.3
"""A value is odd for being repeated if this share of the values occur once, and they fill this share of the cells."""
_FEWEST_COPIES = 3
_FLUKE = 0.01
"""Repeats are no sign if chance would give the commonest value its count in more than this share of columns."""
_SHORT = 3
"""Values of up to this length repeat by chance."""


def measure(lineup: Lineup) -> Observations:
    column, counts, weights = lineup.column, lineup.values.counts, lineup.weights
    typical, is_common = lineup.typical, lineup.is_common
    once, values_once = weights[counts == 1].sum() / lineup.cells, lineup.share(counts == 1)
    lengths = as_numpy(pc.utf8_length(lineup.folded))
    figures = {
        "count": counts,
        "count_share": counts / lineup.cells,
        "count_to_typical": counts / typical,
        "cells": lineup.cells,
        "typical_share": typical / lineup.cells,
        "cells_once": once,
        "cells_twice": weights[counts == 2].sum() / lineup.cells,
        "cells_between": weights[(counts > 2) & ~is_common].sum() / lineup.cells,
        "common_values": np.count_nonzero(is_common),
        "uncommon_values": np.count_nonzero(weights[~is_common]),
        "uncommon_to_common": weights[~is_common].max(initial=0) / weights[is_common].min(),
        "twice_to_more": (np.count_nonzero(weights == 2) + 1) / (np.count_nonzero(weights > 2) + 1),
        "twice_to_once": (np.count_nonzero(weights == 2) + 1) / (np.count_nonzero(weights == 1) + 1),
        "top_share": counts[0] / lineup.cells,
        "second_to_top": counts[1] / counts[0],
        "values_once": values_once,
        "invalid_share": column.profile.invalid / column.filled,
        "is_number": column.is_number,
        "is_moment": column.is_moment,
        "is_people": column.class_name in PEOPLE,
        "has_code_list": column.class_name in CODE_LISTS,
        "has_code_header": bool(CODE_HEADER.search(column.name)),
        "length": lengths,
        "mean_length": np.average(lengths, weights=weights),
        "cells_with_digits": np.average(matches(lineup.folded, r"(?s).*\d.*"), weights=weights),
    }
    is_stray = lineup.is_stray & (not column.is_number)  # Numbers are rare by nature, and are judged by their size.
    are_single = lineup.cells >= FEWEST_CELLS and values_once >= _VALUES_ONCE and once >= _CELLS_ONCE
    is_copied = (counts >= _FEWEST_COPIES) & (lengths > _SHORT) & (are_single and not _repeat_by_chance(counts))
    return Observations(figures, [Sign(STRAY, is_stray), Sign(COPIED, is_copied)])


def _repeat_by_chance(counts: Ints) -> bool:
    """Dates and amounts drawn at random have counts by Poisson's law, whose rate shows in those that occur twice."""
    once, twice, most = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2), int(counts.max())
    rate = 2 * (twice + 1) / once
    return math.log(once) + (most - 1) * math.log(rate) - math.lgamma(most + 1) > math.log(_FLUKE)
