"""The tables' own rules and reading options, in the form that readers take."""

from collections import defaultdict

import sqlalchemy as sa

from assay.reach import TableSettings
from assay.workspace.store.schema.tables import tables

SourceSettings = dict[tuple[str, str], TableSettings]


def settings_by_source(connection: sa.Connection, source: str | None = None) -> dict[str, SourceSettings]:
    """Returns the settings of all tables that have some, or only of those in one source."""
    query = sa.select(*tables.c["source", "name", "part", "reading", "rules"])
    query = query.where(tables.c.reading.is_not(None) | tables.c.rules.is_not(None))
    settings: dict[str, SourceSettings] = defaultdict(dict)
    for row in connection.execute(query if source is None else query.filter_by(source=source)):
        settings[row.source][row.name, row.part] = TableSettings(row.reading or {}, row.rules or "")
    return dict(settings)
