"""Finds the columns that a rule reads, without reading any."""

from assay.engine.selects import folded
from assay.errors import AssayError
from assay.quality.rules.base import Rule
from assay.quality.rules.plan import plan
from assay.quality.rules.queries import Query
from assay.quality.rules.rules_of_table import parents_in
from assay.quality.rules.scope import Scope
from assay.quality.rules.table_rules import ExpectedColumns, Metric
from assay.quality.rules.views import UnknownColumnError, Views
from assay.sources import Loaded, ReadContext


class _NotingViews(Views):
    def __init__(self, loaded: Loaded, context: ReadContext) -> None:
        super().__init__(loaded, context)
        self.noted: set[str] = set()

    def resolve(self, name: str) -> str:
        self.noted.add(column := super().resolve(name))
        return column


def needed_columns(entry: Rule | Metric, empty: Loaded, context: ReadContext) -> list[str]:
    """Plans the entry on a table with no rows. The columns come in the table's order."""
    views = _NotingViews(empty, context)
    if isinstance(entry, ExpectedColumns):
        return views.table.names
    if isinstance(entry, Query):
        named = entry.columns_of(empty.name)
        return [name for name in views.table.names if named is None or folded(name) in named]
    try:
        plan(entry, Scope(views))
        for to in parents_in(entry):
            if to.source is None and (to.table or empty.name).casefold() == empty.name.casefold():
                Scope(views).name_columns(to.column)
    except AssayError as error:  # It comes again, with the rule's line, when the entry is planned on the table.
        if not isinstance(error, UnknownColumnError):
            return views.table.names
    return [name for name in views.table.names if name in views.noted]
