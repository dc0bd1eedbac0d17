"""The workspace's tables, by area. A change here needs a migration: see `migrations/`."""

from assay.workspace.store.schema import access, groups, runs, tables
from assay.workspace.store.schema.columns import metadata

__all__ = ["REVISION", "VERSION_TABLE", "access", "groups", "metadata", "runs", "tables"]

REVISION = "0007"
"""The newest migration."""
VERSION_TABLE = "assay_version"
