"""What a step is given while its job is put together, and the state that the steps of one run share."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from assay import reach
from assay.documents import Document
from assay.errors import AssayError
from assay.files import check_distinct, check_output, replacing
from assay.jobs.flow import Flow
from assay.jobs.host import Host
from assay.jobs.kernels import RowError, Test
from assay.jobs.records import Tally
from assay.runs import StepResult
from assay.sources import ReadContext
from assay.sources.flags import Advice, reword

if TYPE_CHECKING:
    from assay.sources.databases.destinations import Destination
    from assay.sources.databases.writer import Write

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def as_job_option(advice: Advice) -> str:
    """Names a reading option as a job does. Some are missed by a later step, so those say where they belong."""
    if advice.option in ("day_first", "decimal_comma", "latest_year", "max_malformed"):
        return f"`{advice}` on the read step"
    return f"`{advice}`"


class StepError(AssayError):
    """An error whose message names its step already."""


@dataclass(frozen=True)
class Blame:
    """Puts a step's name and line into errors. Unlike a wiring, it can be pickled with a kernel."""

    document: Document
    line: int
    step: str
    word: Callable[[Advice], str]

    def error(self, message: str) -> AssayError:
        return self.document.error(self.line, message, self.step)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        try:
            yield
        except (StepError, RowError):
            raise
        except AssayError as error:
            raise StepError(self.error(reword(str(error), self.word))) from None


@dataclass
class JobContext:
    """What all the steps of one run of a job share. Steps add to it while they are built."""

    document: Document
    host: Host
    context: ReadContext
    values: bool
    """Whether results may show the data's values."""
    show_sensitive: bool
    word: Callable[[Advice], str] = as_job_option
    """Names the reading options that errors and notes recommend."""
    options: Mapping[str, str] = field(default_factory=dict)
    """The values of the job's options. Each also sets the variable of its name in a step's rules file."""
    actions: list[Callable[[], StepResult]] = field(default_factory=list)
    """The work of the steps that write or analyse, in the order of the job."""
    last_checks: list[Callable[[], None]] = field(default_factory=list)
    """These are called once all rows have passed, before anything is published. Each may stop the job."""
    tally: Tally = field(default_factory=Tally)
    sources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Closing this releases the sources. One that is open, but not read to its end, may lock its database."""
    inputs: list[str] = field(default_factory=list)
    outputs: list[Path] = field(default_factory=list)
    needs_every_row: bool = False
    """Whether a step writes or compares rows, so that a malformed one cannot be left out in silence."""
    files: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Closing this without an error moves the data files into place. An error discards them."""
    databases: "dict[Destination, list[Write]]" = field(default_factory=dict)
    """The writes that each database is to commit once every step has ended well."""
    reports: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Like `files`, but reports are saved even if a check fails, since that is when people need them."""


@dataclass(frozen=True)
class Wiring:
    """One step's view of its job: its input, the other steps' rows, and the files that it may use."""

    run: JobContext
    step: str
    line: int
    _input: Flow | None
    other: Callable[[str], Flow]
    """Returns the rows of an earlier step, or of one of its outlets, as in `Adults.unmatched`."""
    when: Test | None = None
    """The test of the step's option `when`, if it has one."""

    @property
    def input(self) -> Flow:
        """The rows of the step before, or of the one named in `from`."""
        if self._input is None:
            raise AssayError("It has no rows to work on. Start the job with a read step.")
        return self._input

    def with_input(self, flow: Flow) -> "Wiring":
        return dataclasses.replace(self, _input=flow)

    def on_run(self, action: Callable[[], StepResult], *flows: Flow) -> None:
        """Registers an action, which reads these flows. Actions run in the steps' order once the whole job is valid."""
        for flow in flows:
            flow.demand()
        self.run.actions.append(self.blamed(action))

    def input_file(self, text: str) -> Path:
        """Returns the path of a file that the step reads, and makes sure that no output replaces it."""
        path = self.run.host.path(text)
        self.run.inputs.append(str(path))
        return path

    def output(self, text: str, suffixes: Iterable[str], *, make_folder: bool = False) -> Path:
        """Validates the name of a file that the step will write, and returns its path."""
        path = self.run.host.path(text)
        missing = _missing_folders(path) if make_folder else []
        check_output(missing[-1].with_name(path.name) if missing else path, suffixes)
        self.run.outputs.append(path)
        check_distinct(self.run.outputs)
        return path

    def aside(self, path: Path) -> Path:
        """Returns a temporary path to write to. The file moves to `path` when the whole job has succeeded."""
        for folder in reversed(_missing_folders(path)):
            self.run.files.enter_context(_making(folder))
        return self.run.files.enter_context(replacing(path))

    def blame(self, line: int | None = None) -> Blame:
        return Blame(Document(self.run.document.path, b"", None), line or self.line, self.step, self.run.word)

    def blamed(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """Wraps a function that runs later, or in another process, so that its errors name this step."""
        blame = self.blame()

        def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            with blame.applied():
                return function(*arguments, **keywords)

        return run

    def blaming(self, line: int | None = None) -> contextlib.AbstractContextManager[None]:
        """Makes the errors of a `with` block name this step."""
        return self.blame(line).applied()


def _missing_folders(path: Path) -> list[Path]:
    """Lists the folders above the path that do not exist, the innermost first."""
    return [folder for folder in path.parents if not os.path.lexists(folder)]


@contextlib.contextmanager
def _making(folder: Path) -> Iterator[None]:
    """Makes a folder, and removes it again if the block fails."""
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
