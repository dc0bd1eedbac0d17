"""Wrong cells, found with no rules and no labels."""

from assay.quality.findings.model import KINDS, Dismissal, Flags
from assay.quality.findings.run import flag_cells

__all__ = ["KINDS", "Dismissal", "Flags", "flag_cells"]
