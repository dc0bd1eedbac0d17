"""The names of registered sources and table groups, as a SOURCE of the commands that need no workspace."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from assay.errors import AssayError
from assay.reach import Reach, RegisteredSource

if TYPE_CHECKING:
    from assay.workspace.store.database import Database


class RegisteredNames(Reach):
    """A table's settings hold only where the command has named its source. A plain path or URL has none."""

    def __init__(self) -> None:
        self._sources: dict[str, RegisteredSource] = {}

    def named(self, text: str) -> str | None:
        name = text.partition("/")[0]
        with _workspace_for(name) as database:
            if not database:
                return None
            from assay.workspace.places.locations import full_location, lies_in, named_location
            from assay.workspace.places.settings import settings_by_source
            from assay.workspace.store.database import is_migration_due
            from assay.workspace.store.schema.tables import sources

            with database.read() as connection:
                source = connection.execute(sources.select().filter_by(name=name)).first()
                if source is None:
                    return None
                # A command that only reads leaves an older workspace as it is, since an older server may be using it.
                settings = {} if is_migration_due(connection) else settings_by_source(connection, name)
            location = named_location(text, lambda _: full_location(database.home, source))
        if location and (source.kind == "database" or lies_in(source.location, location, database.home)):
            folder = Path(source.location) if source.kind == "folder" else None
            self._sources[location] = RegisteredSource(name, folder, settings.get(name, {}))
        return location

    def is_taken(self, text: str, folder: Path) -> bool:
        """A source's own folder does not hide its name."""
        name = text.partition("/")[0]
        if not super().is_taken(text, folder):
            return False
        if not (name and os.path.isdir(folder / name)):  # noqa: PTH112 - it never raises
            return True
        from assay.workspace.store.home import may_have_source

        with contextlib.suppress(AssayError, OSError):  # A local file is read even if the workspace cannot be.
            if may_have_source(name) and (location := self.named(name)):
                return not (folder / name).samefile(location)
        return True

    def source_at(self, location: str) -> RegisteredSource | None:
        return self._sources.get(location)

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
    """Opens the workspace if the text could be a name in it. It makes none, and asks no server."""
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
