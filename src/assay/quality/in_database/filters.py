"""A user's condition on rows, as `--where` gives it, in the SQL of a table's database."""

from collections.abc import Sequence
from dataclasses import replace

from assay.engine.expressions import vet
from assay.quality.in_database.held_table import NotInDatabaseError, holding
from assay.quality.in_database.views import DatabaseViews
from assay.quality.rules.scope import Scope
from assay.sources.databases.source_table import DatabaseTable


def database_conditions(source: DatabaseTable, conditions: Sequence[str]) -> list[str | None]:
    """Gives for each condition the SQL that picks exactly the rows that it would in a copy, or None if none does."""
    try:
        with holding(source.table.name, source) as held:
            names = [name for condition in conditions for name in vet(condition).columns]
            held.settle_types(filter(None, map(DatabaseViews(held).find, names)))
            views = DatabaseViews(held)
            views.suspected.update(views.table.names)
            return [_translated(views, condition) for condition in conditions]
    except NotInDatabaseError:
        return [None] * len(conditions)


def _translated(views: DatabaseViews, condition: str) -> str | None:
    scope, translator = Scope(views), views.held.translator
    try:
        term = views.translate(scope.sql(vet(condition), "boolean"))
        term = replace(term, doubts=(*term.doubts, *views.doubts(scope.read_views)))
        if scope.width == "float" or views.held.has_doubts(term):
            return None
    except NotInDatabaseError:
        return None
    return translator.where(term)
