"""The types that a column can have."""

from typing import Literal

ValueType = Literal["integer", "decimal", "boolean", "date", "timestamp", "time", "text", "empty"]
