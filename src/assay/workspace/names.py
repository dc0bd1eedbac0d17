"""Validates the names of users, sources, projects and jobs, which go into URLs and logs."""

import re

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.model import ConflictError

LONGEST_NAME = 100
# A colon ends a user's name in basic authentication, and makes a source's look like a URL.
# A comma separates the jobs of `job execute`.
_FORBIDDEN = {"user": "/\\:", "source": "/\\:*?", "project": "/\\", "job": "/\\,"}


def check_new_name(connection: sa.Connection, table: sa.Table, name: str) -> None:
    kind = table.name.removesuffix("s")
    is_plain = name.isprintable() and not name.endswith(" ") and not set(name) & set(_FORBIDDEN[kind])
    if not (is_plain and re.match(r"\w", name) and len(name) <= LONGEST_NAME):
        # The message does not repeat the name, since a URL with its password is easily typed in its place.
        raise AssayError(
            f"A {kind}'s name starts with a letter or digit, does not end in a space, has at most {LONGEST_NAME} "
            f"printable characters, and has none of {' '.join(_FORBIDDEN[kind])}"
        )
    refuse_taken_name(connection, table, name)


def refuse_taken_name(connection: sa.Connection, table: sa.Table, name: str, *, unless: str | None = None) -> None:
    """Refuses a name that is in use in any case of its letters, other than by the row named `unless`."""
    for taken in connection.scalars(sa.select(table.c.name)).all():
        if taken != unless and taken.casefold() == name.casefold():
            raise ConflictError(f"There is already a {table.name.removesuffix('s')} {taken!r}. Choose another name.")
