"""Two tables as far as they have been read, with the columns and the key by which they are to be compared."""

from typing import NamedTuple

from assay.diffing.keys import ChosenKey
from assay.diffing.paired_columns import PairedColumns
from assay.sources import Loaded


class Sides(NamedTuple):
    loaded: list[Loaded]
    """They hold at least every row that differs, or has a repeated or null key."""
    rows: list[int]
    """How many rows each table has in all."""
    fetched: int | None
    """How many rows left the databases, if not all did."""
    columns: PairedColumns
    key: ChosenKey
