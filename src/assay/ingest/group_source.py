"""Opens a group's source."""

import contextlib
import hashlib
import re
from collections.abc import Iterator

from assay.engine import Engine
from assay.ingest.capture import sources
from assay.ingest.capture.base import GroupSource
from assay.ingest.model import Copy
from assay.memory import default_memory

MEMORY = 600 * 10**6
"""The bytes that waiting rows and SQL may take. Beyond that, both go to disk."""


def ingestion_engine() -> Engine:
    return Engine(min(MEMORY, default_memory()))


def slot_name(copy: Copy) -> str:
    """The name includes a hash of the target, since two workspaces may each have such a group on one database."""
    name = re.sub(r"[^a-z0-9]", "_", copy.group.name.lower())[:40]
    return f"assay_{name}_{hashlib.sha256(copy.target.rstrip('/').encode()).hexdigest()[:10]}"


def open_source(copy: Copy, engine: Engine) -> GroupSource:
    return sources.open_source(copy.source, copy.group, slot_name(copy), engine)


@contextlib.contextmanager
def source_of(copy: Copy) -> Iterator[GroupSource]:
    with ingestion_engine() as engine:
        yield open_source(copy, engine)
