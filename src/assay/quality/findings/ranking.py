"""Which findings matter most."""

import math

from assay.quality.model import Finding

_WEIGHTS = {
    # These change totals, or the results of joins.
    **dict.fromkeys(["miscalculated", "out_of_order", "repeated_key", "duplicate_row", "wrong_type", "unit"], 10),
    # The value is certainly not the true one.
    "garbled": 8,
    # The value is probably not the true one.
    **dict.fromkeys(["contradiction", "outlier", "misplaced", "wrong_class", "misspelling"], 6),
    "placeholder": 3,
    # It may well be right.
    **dict.fromkeys(["rare_format", "rare_value"], 2),
    # Nothing false is said.
    **dict.fromkeys(["missing", "case", "spacing"], 1),
}


def importance(finding: Finding) -> float:
    """Weighs the harm of a kind against the number of cells: one wrong total counts as much as 100 stray spaces."""
    return _WEIGHTS[finding.kind] * math.sqrt(finding.count)
