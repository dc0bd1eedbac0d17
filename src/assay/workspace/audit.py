"""The audit log: who changed what, and when."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from assay.workspace.area import Area, page
from assay.workspace.declarations import PAGE
from assay.workspace.model import AuditEntry, Change
from assay.workspace.store.database import clock
from assay.workspace.store.schema.access import audit as audit_log

Properties = Mapping[str, Any]


class Hidden(str):
    """Marks a property as secret. The log says that it changed, and shows neither the old value nor the new."""


def record(
    connection: sa.Connection, user: str, action: str, entity: str, old: Properties | None, new: Properties | None
) -> None:
    """Logs the properties that differ, in the change's own transaction.

    `old` is None for an entity that is added, and `new` for one that is removed.
    """
    before, after = old or {}, new or {}
    changes = {
        key: {"old": _shown(before.get(key)), "new": _shown(after.get(key))}
        for key in {**before, **after}
        if (before.get(key) or None) != (after.get(key) or None)
    }
    if changes or old is None or new is None:
        entry = {"time": clock(connection), "user": user, "action": action, "entity": entity, "changes": changes}
        connection.execute(audit_log.insert(), entry)


def _shown(value: object) -> object:
    if isinstance(value, Hidden):
        return "(hidden)" if value else None
    return value


class AuditOperations(Area):
    def list_audit(self, entity: str | None = None, after: int = 0, limit: int = PAGE) -> list[AuditEntry]:
        return self._audit_entries(page(audit_log, "id", after, limit), entity)

    def latest_audit(self, entity: str | None = None, before: int | None = None, limit: int = PAGE) -> list[AuditEntry]:
        query = audit_log.select().order_by(audit_log.c.id.desc()).limit(limit)
        return self._audit_entries(query if before is None else query.where(audit_log.c.id < before), entity)

    def _audit_entries(self, query: sa.Select[*tuple[Any, ...]], entity: str | None) -> list[AuditEntry]:
        with self.database.read() as connection:
            rows = connection.execute(query if entity is None else query.where(audit_log.c.entity == entity))
            return list(map(_entry, rows))


def _entry(row: Any) -> AuditEntry:
    changes = {key: Change(**change) for key, change in row.changes.items()}
    return AuditEntry(row.id, row.time, row.user, row.action, row.entity, changes)
