"""Tables, and the few operations on them that every analysis is built from."""

from assay.engine.choosing import open_engine
from assay.engine.counting import count_ahead, count_duplicate_rows, count_values
from assay.engine.local import DEFAULT_MEMORY, Engine, join_split, parse_size
from assay.engine.sql import quote_name, quote_text
from assay.engine.table import BATCH_ROWS, Table
from assay.engine.ties import possible_repeats

__all__ = [
    "BATCH_ROWS",
    "DEFAULT_MEMORY",
    "Engine",
    "Table",
    "count_ahead",
    "count_duplicate_rows",
    "count_values",
    "join_split",
    "open_engine",
    "parse_size",
    "possible_repeats",
    "quote_name",
    "quote_text",
]
