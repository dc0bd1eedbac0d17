"""Releases the replication slots that a source leaves behind when it gets the location of another database."""

import logging
from collections.abc import Sequence
from typing import Any

from assay.errors import AssayError
from assay.ingest import api
from assay.ingest.group_source import slot_name
from assay.sources.databases.locations import connector_at
from assay.workspace.groups.definition import has_slot, parsed, stored_copy
from assay.workspace.groups.targets import has_log
from assay.workspace.places.bounds import RunBounds


def release_slots_left_behind(groups: Sequence[Any], old: str, new: str, bounds: RunBounds) -> dict[str, str]:
    """Says what became of each group's slot. `old` and `new` are the source's locations, and `bounds` has the old one.

    The old server may be gone for good, as after a failover. So a slot that cannot be released gives only a warning.
    """
    logged = [group for group in groups if has_slot(parsed(group.text, group.file_name)[1])]
    if not logged or not has_log(old) or _is_same_place(old, new):
        return {}
    outcomes = {}
    for group in logged:
        slot = slot_name(stored_copy(group, bounds, is_confined=False))
        try:
            if api.release(stored_copy(group, bounds, is_confined=False, with_source=True)):
                outcomes[slot] = "released"
        except AssayError as error:
            outcomes[slot] = "left on the old server"
            logging.getLogger(__name__).warning(
                "The replication slot of %r could not be released. %s If that server still runs, the slot keeps its "
                "log until you run there: SELECT pg_drop_replication_slot('%s')",
                *(group.name, error, slot),
            )
    return outcomes


def _is_same_place(old: str, new: str) -> bool:
    """Another login, or another name of the server, is no reason to read the tables whole again."""
    if not has_log(new):
        return False
    return connector_at(old).is_same_database(connector_at(new))
