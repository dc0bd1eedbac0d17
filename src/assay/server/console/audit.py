"""Who changed what, with the old and the new values."""

import difflib
import json
from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from assay.server.console.visit import Section, Visitor, one_page
from assay.workspace.model import Change
from assay.workspace.service import Service

router = APIRouter()
SECTION = Section("Audit log", "/audit", [router], "operator")
_MOST_LINES = 2_000


@router.get("/audit")
def audit_page(visit: Visitor, entity: str | None = None, before: int | None = None) -> Response:
    return visit.page("audit.html", **audit_log(visit.workspace, entity, before))


def audit_log(workspace: Service, entity: str | None, before: int | None) -> dict[str, Any]:
    """Returns the variables of `audit_log.html`."""
    entries, older = one_page(partial(workspace.latest_audit, entity, before), "id")
    return {"entries": entries, "older": older, "before": before, "entity": entity, "sides": _sides}


def _sides(change: Change) -> tuple[str, str]:
    """Returns the old and the new value. Of a text it keeps the lines that differ, unless comparing would be slow."""
    old, new = _as_text(change.old), _as_text(change.new)
    was, now = old.splitlines(), new.splitlines()
    if not 1 < max(len(was), len(now)) <= _MOST_LINES:
        return old, new
    edits = [each for each in difflib.SequenceMatcher(None, was, now).get_opcodes() if each[0] != "equal"]
    removed = (line for _, start, stop, _, _ in edits for line in was[start:stop])
    added = (line for _, _, _, start, stop in edits for line in now[start:stop])
    return "\n".join(removed), "\n".join(added)


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
