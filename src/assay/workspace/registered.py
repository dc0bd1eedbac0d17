"""Registered sources' names as a SOURCE of the commands that need no workspace."""

import os
import re

from assay.errors import AssayError
from assay.reach import Reach


class RegisteredNames(Reach):
    def named(self, text: str) -> str | None:
        from assay.workspace.locations import named_location

        return named_location(text, self._location_of)

    def _location_of(self, name: str) -> str | None:
        """It makes no workspace, and with a server asks none."""
        if not (re.fullmatch(r"\w[^:*?\\=]*", name) and name.isprintable()) or os.environ.get("ASSAY_URL"):
            return None
        from assay.workspace.home import has_workspace

        if not has_workspace():
            return None
        from assay.workspace.database import open_existing
        from assay.workspace.locations import full_location
        from assay.workspace.schema import sources

        try:
            if not (database := open_existing()):
                return None
            with database.read() as connection:
                source = connection.execute(sources.select().filter_by(name=name)).first()
            database.close()
        except AssayError as error:
            raise AssayError(f"There is no file or folder {name}, and no source can be looked up. {error}") from None
        return None if source is None else full_location(database.home, source)
