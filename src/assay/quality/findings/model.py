"""What detectors return, and what the search as a whole does."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from assay.engine import Table
from assay.quality.model import Finding, TableScore
from assay.values.buffers import Bools, Floats, from_numpy
from assay.values.counted import Counted

KINDS: Mapping[str, str] = {
    "missing": "Missing value",
    "placeholder": "Placeholder",
    "misplaced": "In the wrong column",
    "garbled": "Garbled text",
    "unit": "Inconsistent unit",
    "wrong_type": "Wrong type",
    "spacing": "Stray spaces",
    "case": "Inconsistent case",
    "misspelling": "Misspelling",
    "wrong_class": "Invalid for its class",
    "rare_format": "Rare format",
    "rare_value": "Stray value",
    "outlier": "Outlier",
    "repeated_key": "Repeated key",
    "contradiction": "Contradiction",
    "miscalculated": "Does not add up",
    "out_of_order": "Dates out of order",
    "duplicate_row": "Duplicate row",
}

_ID_DIGITS = 12

SUSPECTS = pa.schema({"value": pa.string(), "suggestion": pa.string(), "safe": pa.bool_(), "confidence": pa.float64()})


@dataclass(frozen=True)
class Reason:
    kind: str
    message: str
    variant: str = ""
    """Tells this reason from the others of its kind. Ids are made from it, so it is fixed and names no value."""

    def finding_id(self, column: str | None) -> str:
        """Gives an id such as `outlier-5d41402abc4b`, which depends on no cell, count or wording."""
        digest = hashlib.sha256(f"{self.variant}:{column or ''}".encode()).hexdigest()
        return f"{self.kind}-{digest[:_ID_DIGITS]}"


def is_finding_id(text: str) -> bool:
    kind, _, digest = text.rpartition("-")
    return kind in KINDS and bool(re.fullmatch(f"[0-9a-f]{{{_ID_DIGITS}}}", digest))


@dataclass(frozen=True)
class Suspects:
    """Values of one column that are wrong for one reason, wherever they stand."""

    reason: Reason
    found: pa.RecordBatch | Table | Callable[[Counted], pa.RecordBatch]
    """Made by `suspect`, or a kernel that makes it for a batch of the column's values. All kernels share a pass."""


def suspect(
    values: pa.Array | Sequence[str],
    suggestions: pa.Array | Sequence[str | None] | None = None,
    safe: Bools | Sequence[bool] | bool = False,
    confidence: Floats | float = 1.0,
) -> pa.RecordBatch:
    """Lists values as they are stored. An empty suggestion empties the cell. A fact has the confidence 1."""
    suggested = pa.nulls(len(values), pa.string()) if suggestions is None else suggestions
    is_safe = from_numpy(np.broadcast_to(np.asarray(safe, bool), len(values)))
    confidences = from_numpy(np.broadcast_to(np.asarray(confidence, float), len(values)))
    return pa.record_batch([values, suggested, is_safe, confidences], schema=SUSPECTS)


@dataclass(frozen=True)
class Flags:
    cells: Table
    """`row`, `column`, `value`, `kind`, `suggestion`, `safe`, `confidence` and the id of its `finding`.

    They are sorted by row and then column. A whole row has no column.
    """
    findings: list[Finding]
    """The worst first, with nothing masked."""
    score: TableScore
    dismissed: int
    """Cells, and duplicate rows."""
    notes: list[str]
    """Where the search was cut short."""
