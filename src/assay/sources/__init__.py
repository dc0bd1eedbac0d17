"""Files, databases and data frames as tables."""

from assay.sources.model import Found, Loaded, ReadContext, ReadOptions
from assay.sources.sampling import parse_sample
from assay.sources.tables import find_all, find_one, load, open_rows, refuse_malformed, refuse_uncalculated

__all__ = [
    "Found",
    "Loaded",
    "ReadContext",
    "ReadOptions",
    "find_all",
    "find_one",
    "load",
    "open_rows",
    "parse_sample",
    "refuse_malformed",
    "refuse_uncalculated",
]
