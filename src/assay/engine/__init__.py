"""Tables, and the few operations on them that every analysis is built from."""

from assay.engine.local import Engine, parse_size
from assay.engine.sql import quote_name, quote_text
from assay.engine.table import BATCH_ROWS, Table

__all__ = ["BATCH_ROWS", "Engine", "Table", "parse_size", "quote_name", "quote_text"]
