"""What a step is given while its job is put together, and the state that the steps of one run share."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from assay import reach
from assay.documents import Document
from assay.errors import AssayError
from assay.files import check_distinct, check_output, replacing
from assay.jobs.flow import Flow
from assay.jobs.fusing import RowError, Test
from assay.jobs.host import Host
from assay.jobs.records import Tally
from assay.jobs.wording import in_job_words
from assay.runs import StepResult
from assay.sources import ReadContext

if TYPE_CHECKING:
    from assay.sources.databases.destinations import Database
    from assay.sources.databases.session import Write

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class StepError(AssayError):
    """An error that already names its step."""


@dataclass(frozen=True)
class Blame:
    """Names a step in errors. Unlike its wiring, it may go with a kernel to another process."""

    document: Document
    line: int
    step: str

    def error(self, message: str) -> AssayError:
        return self.document.error(self.line, message, self.step)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        try:
            yield
        except (StepError, RowError):
            raise
        except AssayError as error:
            raise StepError(self.error(in_job_words(str(error)))) from None


@dataclass
class Run:
    document: Document
    host: Host
    context: ReadContext
    values: bool
    show_sensitive: bool
    actions: list[Callable[[], StepResult]] = field(default_factory=list)
    last_checks: list[Callable[[], None]] = field(default_factory=list)
    """Called once all rows have passed, before anything is published. Each may stop the job."""
    tally: Tally = field(default_factory=Tally)
    sources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Leaving it lets go of them. Until then one that is open, but not read to its end, may lock its database."""
    inputs: list[str] = field(default_factory=list)
    outputs: list[Path] = field(default_factory=list)
    writes_rows: bool = False
    files: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    databases: "dict[Database, list[Write]]" = field(default_factory=dict)
    """What each is to take once every step has ended well."""
    reports: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Like `files`, but saved even if the run's verdict is negative: that is when people need them."""


@dataclass(frozen=True)
class Wiring:
    run: Run
    step: str
    line: int
    _input: Flow | None
    _find: Callable[[str], Flow]
    when: Test | None = None
    """Tells the rows that the step is limited to."""

    @property
    def input(self) -> Flow:
        """The rows of the step before, or of the one named in `from`."""
        if self._input is None:
            raise AssayError("It has no rows to work on. Start the job with a read step.")
        return self._input

    def other(self, name: str) -> Flow:
        """The rows of another step, or of one of its outlets, as in `Adults.unmatched`."""
        return self._find(name)

    def with_input(self, flow: Flow) -> "Wiring":
        return dataclasses.replace(self, _input=flow)

    def on_run(self, action: Callable[[], StepResult], *flows: Flow) -> None:
        """Has an action carried out, in the steps' order, once the whole job is valid. It may read these flows."""
        for flow in flows:
            flow.demand()
        self.run.actions.append(self.blamed(action))

    def input_file(self, text: str) -> Path:
        """A file that the step reads, and that no output may replace."""
        self.run.inputs.append(str(path := self.run.host.path(text)))
        return path

    def output(self, text: str, suffixes: Iterable[str], *, make_folder: bool = False) -> Path:
        """Validates a file that the step will write."""
        path = self.run.host.path(text)
        missing = _missing_folders(path) if make_folder else []
        check_output(missing[-1].with_name(path.name) if missing else path, suffixes)
        self.run.outputs.append(path)
        check_distinct(self.run.outputs)
        return path

    def aside(self, path: Path) -> Path:
        """Where to write a file of data, which takes its place when the whole job has succeeded."""
        for folder in reversed(_missing_folders(path)):
            self.run.files.enter_context(_making(folder))
        return self.run.files.enter_context(replacing(path))

    def blame(self, line: int | None = None) -> Blame:
        return Blame(Document(self.run.document.path, b"", None), line or self.line, self.step)

    def blamed(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """Makes a function that runs later, or elsewhere, name this step in its errors."""
        blame = self.blame()

        def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            with blame.applied():
                return function(*arguments, **keywords)

        return run

    def blaming(self, line: int | None = None) -> contextlib.AbstractContextManager[None]:
        return self.blame(line).applied()


def _missing_folders(path: Path) -> list[Path]:
    """The innermost first."""
    return [folder for folder in path.parents if not os.path.lexists(folder)]


@contextlib.contextmanager
def _making(folder: Path) -> Iterator[None]:
    """The folder stays only if the block ends well."""
    reach.supervisor.note_folder(folder)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise AssayError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    try:
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            folder.rmdir()
        raise
