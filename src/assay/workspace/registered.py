"""The names of registered sources and table groups, as a SOURCE of the commands that need no workspace."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from assay.errors import AssayError
from assay.reach import Reach

if TYPE_CHECKING:
    from assay.workspace.store.database import Database


class RegisteredNames(Reach):
    def named(self, text: str) -> str | None:
        with _workspace_for(name := text.partition("/")[0]) as database:
            if not database:
                return None
            from assay.workspace.places.locations import full_location, named_location
            from assay.workspace.store.schema.tables import sources

            with database.read() as connection:
                source = connection.execute(sources.select().filter_by(name=name)).first()
            return None if source is None else named_location(text, lambda _: full_location(database.home, source))

    def published(self, text: str) -> str | None:
        with _workspace_for(text.partition("/")[0]) as database:
            if not database:
                return None
            from assay.workspace.places.published import copies_of, published_location

            with database.read() as connection:
                return published_location(text, copies_of(connection, database.home))

    def advice(self) -> str:
        if not os.environ.get("ASSAY_URL"):
            return ""
        return (
            "This command runs on this machine, and does not see the sources of the server in ASSAY_URL. To work "
            "there, use `assay project run`, or store a job with `assay job add` and start it with `assay job run`."
        )


@contextlib.contextmanager
def _workspace_for(name: str) -> Iterator["Database | None"]:
    """It makes no workspace, and with a server asks none."""
    from assay.workspace.store.home import has_workspace

    is_name = re.fullmatch(r"\w[^:*?\\=]*", name) and name.isprintable()
    if not is_name or os.environ.get("ASSAY_URL") or not has_workspace():
        yield None
        return
    from assay.workspace.store.database import open_existing

    try:
        database = open_existing()
    except AssayError as error:
        raise AssayError(f"There is no file or folder {name}, and no source can be looked up. {error}") from None
    with contextlib.closing(database) if database else contextlib.nullcontext():
        yield database
