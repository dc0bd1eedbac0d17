"""What all results can do."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from assay.files import check_distinct, check_output, write_texts
from assay.results import FORMAT, to_plain

if TYPE_CHECKING:
    from rich.console import RenderableType


def check_reports(paths: Sequence[Path], formats: Collection[str], inputs: Sequence[object] = ()) -> None:
    """Refuses, before any work is done, reports that could not be written or would replace an input or each other."""
    check_distinct(paths)
    for path in paths:
        check_output(path, formats, inputs)


class Result(ABC):
    FORMATS: ClassVar[dict[str, str]] = {".json": "to_json"}
    """The method that writes each kind of file."""

    __slots__ = ("other_inputs",)  # a slot, so that it stays out of the JSON
    other_inputs: Sequence[Path | None]
    """Files besides the tables that went into the result, and that saving it must not replace."""

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **to_plain(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False, allow_nan=False) + "\n"

    def save(self, *paths: str | os.PathLike[str]) -> None:
        """Writes each file in the format that its name's ending asks for. None appears until all are written."""
        targets = [Path(path).expanduser() for path in paths]
        sources = [table.source for table in vars(self).get("tables", ())]
        check_reports(targets, self.FORMATS, [*sources, *getattr(self, "other_inputs", ())])
        endings = {target: "." + target.name.lower().rpartition(".")[2] for target in targets}
        write_texts({target: getattr(self, self.FORMATS[ending])() for target, ending in endings.items()})

    @abstractmethod
    def __rich__(self) -> "RenderableType":
        """The summary for a terminal."""

    def __str__(self) -> str:
        from rich.console import Console

        console = Console(width=100, color_system=None, force_jupyter=False)
        with console.capture() as capture:
            console.print(self)
        return capture.get()


class Report(Result):
    """A result that has a page of its own."""

    FORMATS: ClassVar[dict[str, str]] = {".html": "to_html", **Result.FORMATS}

    @abstractmethod
    def to_html(self) -> str:
        """One page that needs no other file."""

    def _repr_html_(self) -> str:
        from assay.report.page import notebook_view

        return notebook_view(self.to_html())
