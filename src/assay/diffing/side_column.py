"""One side's column: what its source declares of it, and what its text turns out to be."""

import functools
import re

import pyarrow as pa

from assay.profiling.counted import CountedColumn
from assay.profiling.inference import infer
from assay.profiling.table import hints_for
from assay.profiling.typed import Trial
from assay.profiling.typings import typing_as
from assay.sources import Found, Loaded, ReadContext, formats
from assay.sources.databases.source_table import database_table
from assay.sources.stored import Stored
from assay.values.types import KIND_OF, Kind, Typing, stored_type

_SENT_AS_TEXT: dict[str, Kind] = {
    r"money|numeric.*|decimal.*|number.*|decfloat.*": "number",
    r"date(time)?\b.*|timestamp.*": "moment",
    r"time(\(\d\))?( without time zone)?": "time",
}
"""A database sends these as text if no Arrow type holds them, and SQLite sends all its dates so."""
_PADDED = r"(n?char|character|bpchar)(\(\d+\))?"


class SideColumn:
    def __init__(self, found: Found, loaded: Loaded, name: str, context: ReadContext) -> None:
        self.loaded, self.name, self._context = loaded, name, context
        self.cells = loaded.table.select([name])
        self.type = self.cells.schema[0].type
        self.format = formats.named(loaded.log.reading.format)
        stored, declared = loaded.log.stored.get(name, Stored()), _declared_type(found, name)
        self.is_json = not stored.kinds.isdisjoint(["nested", "array"])
        self.is_binary = stored.is_binary
        self.is_padded = bool(re.fullmatch(_PADDED, declared))
        self.kind: Kind | None = None
        """The kind of value that its source declares, if any."""
        if value_type := stored_type(self.type):
            self.kind = KIND_OF[value_type]
        elif stored.type not in (None, pa.null()):
            self.kind = next((kind for types, kind in _SENT_AS_TEXT.items() if re.fullmatch(types, declared)), "text")
        elif self.format.has_own_numbers and not self.format.is_grid and not stored.kinds:  # JSON's strings
            self.kind = "text"

    @property
    def type_name(self) -> str | None:
        if pa.types.is_timestamp(self.type):
            return "timestamp with a zone" if self.type.tz else "timestamp"
        if pa.types.is_floating(self.type):
            return "32-bit float" if pa.types.is_float32(self.type) else "float"
        if self.is_binary:
            return "bytes"
        is_declared_text = self.kind == "text" and not self.is_json and not self.format.has_own_numbers
        return stored_type(self.type) or ("text" if is_declared_text else None)

    @functools.cached_property
    def typing(self) -> Typing:
        if value_type := stored_type(self.type):
            return Typing(value_type)
        return infer(self._trial).typing if self._trial else Typing("empty")

    def typing_as(self, kind: Kind) -> Typing:
        """Gives the notation of those cells that are of this kind, however few they are."""
        if not pa.types.is_string(self.type) or not self._trial or KIND_OF[self.typing.type] == kind:
            return self.typing
        return typing_as(self._trial, kind)

    @functools.cached_property
    def _trial(self) -> Trial | None:
        counted = CountedColumn(self._context.engine, self.loaded.table, self.name)
        return Trial.of(counted, hints_for(self.loaded, self._context))


def _declared_type(found: Found, name: str) -> str:
    there = database_table(found)
    return next((each.declared.lower() for each in there.table.columns if each.name == name), "") if there else ""
