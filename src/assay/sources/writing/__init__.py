"""Writes rows to tables in databases, exactly or not at all."""

from assay.sources.writing.database import Database, publish
from assay.sources.writing.session import Mode, Write

__all__ = ["Database", "Mode", "Write", "publish"]
