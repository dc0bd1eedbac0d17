"""Wrong cells, found with no rules and no labels."""

from assay.quality.findings.model import KINDS, Flags
from assay.quality.findings.selections import CellSelection

__all__ = ["KINDS", "CellSelection", "Flags"]
