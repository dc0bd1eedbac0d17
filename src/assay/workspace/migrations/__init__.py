"""Brings a workspace's tables up to date. Each file in `versions/` is one numbered step; see `schema.REVISION`."""

import sqlalchemy as sa

from assay.workspace import schema


def upgrade(connection: sa.Connection) -> None:
    """Works in the caller's transaction, so it happens whole or not at all."""

    schema.metadata.create_all(connection)
    connection.exec_driver_sql(f"CREATE TABLE {schema.VERSION_TABLE} (version_num text)")
    connection.exec_driver_sql(f"INSERT INTO {schema.VERSION_TABLE} VALUES ('{schema.REVISION}')")
