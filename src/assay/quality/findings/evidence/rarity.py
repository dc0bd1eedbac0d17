"""How often a value occurs, beside how often the column's values do."""

import numpy as np
import pyarrow.compute as pc

from assay.quality.findings.column import PEOPLE
from assay.quality.findings.evidence.lineup import Lineup, Observations, Sign
from assay.quality.findings.model import Reason
from assay.quality.findings.repeats import KEY_HEADER
from assay.values.buffers import as_numpy, matches

STRAY = Reason("rare_value", "The value is rare, in a column that otherwise keeps to a few common ones.")
COPIED = Reason("rare_value", "The value is repeated, in a column where most values occur once.", "repeated")
FEWEST_CELLS = 20
"""With fewer cells, a column has no custom from which a value could stray."""
_TIMES = 20
"""A stray value is this many times as rare as the value of a typical cell."""
_FEW_VALUES = 50
"""A column keeps to a few values if a typical one fills at least one cell in this many."""
_NEARLY_ALL = 0.6
_FEWEST_COPIES = 3
_SHORT = 3
"""Values of up to this length repeat by chance."""


def measure(lineup: Lineup) -> Observations:
    column, counts, weights = lineup.column, lineup.values.counts, lineup.weights
    typical = counts[np.searchsorted(weights.cumsum(), lineup.cells / 2)]
    once = weights[counts == 1].sum() / lineup.cells
    lengths = as_numpy(pc.utf8_length(lineup.folded))
    figures = {
        "count": counts,
        "count_share": counts / lineup.cells,
        "count_to_typical": counts / typical,
        "cells": lineup.cells,
        "typical_share": typical / lineup.cells,
        "cells_once": once,
        "cells_twice": weights[counts == 2].sum() / lineup.cells,
        "cells_between": weights[(counts > 2) & (counts * 3 < typical)].sum() / lineup.cells,
        "twice_to_more": (np.count_nonzero(weights == 2) + 1) / (np.count_nonzero(weights > 2) + 1),
        "top_share": counts[0] / lineup.cells,
        "second_to_top": counts[1] / counts[0],
        "values_once": lineup.share(counts == 1),
        "invalid_share": column.profile.invalid / column.filled,
        "is_number": column.is_number,
        "is_moment": column.is_moment,
        "is_people": column.class_name in PEOPLE,
        "length": lengths,
        "mean_length": np.average(lengths, weights=weights),
        "cells_with_digits": np.average(matches(lineup.folded, r"(?s).*\d.*"), weights=weights),
    }
    has_custom = lineup.cells >= FEWEST_CELLS
    is_stray = (counts * _TIMES <= typical) & (has_custom and typical * _FEW_VALUES >= lineup.cells)
    is_stray &= not column.is_number  # Numbers are rare by nature, and are judged by their size.
    # An id that repeats may refer to another table. The detector of keys knows about those.
    is_copied = (counts >= _FEWEST_COPIES) & (has_custom and once >= _NEARLY_ALL and not KEY_HEADER.search(column.name))
    is_copied &= lengths > _SHORT
    return Observations(figures, [Sign(STRAY, is_stray), Sign(COPIED, is_copied)])
