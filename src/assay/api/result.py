"""What all results can do."""

import contextlib
import importlib
import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from assay.errors import AssayError
from assay.files import check_distinct, check_not_input, check_output, write_texts
from assay.results import FORMAT, to_plain
from assay.shortages import cause_for_users

if TYPE_CHECKING:
    import pyarrow as pa

_XML_HEAD_BYTES = 1_000


def check_reports(paths: Sequence[Path], formats: Collection[str], inputs: Sequence[object] = ()) -> None:
    """Refuses, before any work is done, reports that could not be written or would replace an input or each other."""
    check_distinct(paths)
    for path in paths:
        check_output(path, formats, inputs)


@contextlib.contextmanager
def errors_in_junit(reports: Sequence[Path], inputs: Sequence[object]) -> Iterator[None]:
    """Writes an error of the block to those reports that are JUnit, so that CI does not show an earlier run's results.

    Only such results are replaced, since the work may have stopped before all of its inputs were known.
    """
    try:
        yield
    except BaseException as error:
        for path in reports:
            if path.name.lower().endswith(".xml"):
                with contextlib.suppress(AssayError, OSError):  # The first error is the one to tell.
                    check_not_input(path, inputs)
                    _write_error(path, error)
        raise


def _write_error(path: Path, error: BaseException) -> None:
    from assay.report.junit import render_error
    from assay.sources.paths import first_bytes

    if path.exists() and path.stat().st_size and b"<testsuite" not in first_bytes(path, _XML_HEAD_BYTES):
        return
    cause = cause_for_users(error) if isinstance(error, Exception) else "The check was interrupted."
    write_texts({path: render_error(cause or "This is a fault of Assay's own. Its error output has the details.")})


class Result:
    """The methods that the result of every analysis has. A subclass also derives from the dataclass of its facts."""

    COMMAND: ClassVar[str]
    """With `check`, the modules `check_terminal` and `check_html` of `assay.report` show it. They load when needed."""
    FORMATS: ClassVar[dict[str, str]] = {".json": "to_json"}
    """The method that writes each kind of file."""

    __slots__ = ("kept", "other_inputs")  # Slots stay out of the JSON.
    kept: Mapping[str, "pa.Table"]
    """The rows that the caller asked for with `True`, by the keyword that asked."""
    other_inputs: Sequence[Path]
    """Files besides the tables that went into the result, and that saving it must not replace."""

    def _kept(self, keyword: str) -> "pa.Table":
        if keyword not in getattr(self, "kept", ()):
            raise AssayError(f"These rows are kept only on request. Pass {keyword}=True.")
        return self.kept[keyword]

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **to_plain(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False, allow_nan=False) + "\n"

    def save(self, *paths: str | os.PathLike[str]) -> None:
        """Writes each file in the format that its name's ending asks for. None appears until all are written."""
        targets = [Path(path).expanduser() for path in paths]
        sources = [table.source for table in getattr(self, "tables", ())]
        check_reports(targets, self.FORMATS, [*sources, *getattr(self, "other_inputs", ())])
        endings = {target: "." + target.name.lower().rpartition(".")[2] for target in targets}
        write_texts({target: getattr(self, self.FORMATS[ending])() for target, ending in endings.items()})

    def __rich__(self) -> object:
        return importlib.import_module(f"assay.report.{self.COMMAND}_terminal").render(self)

    def __str__(self) -> str:
        from rich.console import Console

        console = Console(width=100, color_system=None, force_jupyter=False)
        with console.capture() as capture:
            console.print(self)
        return capture.get()


class Report(Result):
    """A result that has a page of its own."""

    FORMATS: ClassVar[dict[str, str]] = {".html": "to_html", **Result.FORMATS}

    def to_html(self) -> str:
        """Gives one page that needs no other file."""
        return str(importlib.import_module(f"assay.report.{self.COMMAND}_html").render(self))

    def _repr_html_(self) -> str:
        from assay.report.page import notebook_view

        return notebook_view(self.to_html())
