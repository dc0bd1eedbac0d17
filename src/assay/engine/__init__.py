"""Tables, and the few operations on them that every analysis is built from."""

from assay.engine.counts import count_ahead, count_duplicate_rows, count_values
from assay.engine.factory import open_engine
from assay.engine.keyed import key_codes, least_per_key, look_up, transform_groups
from assay.engine.local import Engine, join_split
from assay.engine.sql import quote_name, quote_text
from assay.engine.table import BATCH_ROWS, Table
from assay.engine.ties import possible_repeats
from assay.memory import parse_size

__all__ = [
    "BATCH_ROWS",
    "Engine",
    "Table",
    "count_ahead",
    "count_duplicate_rows",
    "count_values",
    "join_split",
    "key_codes",
    "least_per_key",
    "look_up",
    "open_engine",
    "parse_size",
    "possible_repeats",
    "quote_name",
    "quote_text",
    "transform_groups",
]
