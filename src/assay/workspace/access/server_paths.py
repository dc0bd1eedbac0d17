"""Takes the server's paths out of what a viewer is shown."""

import dataclasses
import functools
import os
import re
from typing import Any

import sqlalchemy as sa

from assay.workspace.store.database import Database
from assay.workspace.store.schema.tables import sources

_START = r"(?:(?<![\w./~…}<*-])|(?<=:///))"
_FOLDERS = re.compile(_START + r"""(?P<top>/[^\s/'"]+)/(?:[^\s/'"]+/)*""")
_USERS_DATA = frozenset(["columns", "findings", "drift", "metrics", "tabulations", "examples", "keys"])
"""The parts of a result that quote cells. A cell that looks like a path stays as it is."""


@dataclasses.dataclass(frozen=True)
class PathHider:
    """A file in a registered folder becomes SOURCE/FILE, and any other path keeps only its last part."""

    database: Database
    folder_name: str | None = None
    """What to call every registered folder, in place of its source's name."""

    def text(self, text: str) -> str:
        if "/" not in text:
            return text
        for folder, name in self._names:
            if folder in text:
                text = re.sub(rf"{_START}{re.escape(folder)}(?![\w-]|\.\w)", name.replace("\\", r"\\"), text)
        return _FOLDERS.sub(lambda path: "…/" if os.path.isdir(path["top"]) else path[0], text)  # noqa: PTH112

    def within(self, value: Any) -> Any:
        """Copies any nest of dataclasses, dicts and lists, with the paths hidden in its texts."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return list(map(self.within, value))
        if isinstance(value, dict):
            return {self.within(key): each if key in _USERS_DATA else self.within(each) for key, each in value.items()}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.replace(value, **self.within(vars(value)))
        return value

    @functools.cached_property
    def _names(self) -> list[tuple[str, str]]:
        """Pairs each folder with the name that is shown for it. The innermost folders come first."""
        with self.database.read() as connection:
            folders = connection.execute(sa.select(sources.c.location, sources.c.name).filter_by(kind="folder"))
            names = {folder: self.folder_name or name for folder, name in folders if folder != "/"}
        names[str(self.database.home)] = "ASSAY_HOME"
        return sorted(names.items(), key=lambda each: -len(each[0]))
