"""Each table's profiles and scores over time. Runs write them."""

import importlib
from typing import Any

import sqlalchemy as sa

from assay.workspace.area import Area, named
from assay.workspace.declaring import PAGE
from assay.workspace.model import NotFoundError
from assay.workspace.store.schema.tables import history, sources, standings
from assay.workspace.tables.model import Snapshot


def add_history(connection: sa.Connection, snapshots: list[dict[str, Any]]) -> None:
    added = connection.execute(
        history.insert().returning(*history.c["source", "table", "part", "id", "kind", "score"]), snapshots
    )
    rows = [
        {
            "source": source,
            "table": table,
            "part": part or "",
            "last": id,
            "scored": id if kind == "check" and score is not None else 0,
            "rules_only": id if kind == "check" and score is None else 0,
            "score": score if kind == "check" else None,
        }
        for source, table, part, id, kind, score in added
    ]
    insert = importlib.import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(standings)
    old, new = standings.c, insert.excluded
    # Runs that end side by side may commit in either order. They lock their tables' rows in the same one.
    dated_by = {"last": "last", "scored": "scored", "rules_only": "rules_only", "score": "scored"}
    later = {name: sa.case((new[id] > old[id], new[name]), else_=old[name]) for name, id in dated_by.items()}
    rows.sort(key=lambda row: (row["source"], row["table"], row["part"]))
    connection.execute(insert.on_conflict_do_update(index_elements=list(standings.primary_key), set_=later), rows)


class HistoryOperations(Area):
    def table_history(self, source: str, table: str, before: int | None = None, limit: int = PAGE) -> list[Snapshot]:
        query = sa.select(*(column for column in history.c if column.name != "result"))
        query = query.filter_by(source=source, table=table).order_by(history.c.id.desc()).limit(limit)
        snapshots = self._all(Snapshot, query if before is None else query.where(history.c.id < before))
        if not snapshots and before is None:  # a history outlasts its source
            with self.database.read() as connection:
                named(connection, sources, source)
        return snapshots

    def snapshot_result(self, id: int) -> dict[str, Any]:
        with self.database.read() as connection:
            result: dict[str, Any] | None = connection.scalar(sa.select(history.c.result).filter_by(id=id))
        if result is None:
            raise NotFoundError(f"No table's history has an entry {id}.")
        return result
