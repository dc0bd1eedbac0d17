"""Each table's profiles and scores over time. Runs write them."""

from typing import Any

import sqlalchemy as sa

from assay.workspace.area import Area, named
from assay.workspace.declaring import PAGE
from assay.workspace.model import NotFoundError, Snapshot
from assay.workspace.schema import history, sources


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
