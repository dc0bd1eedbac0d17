"""What the runs of a hub share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.errors import AssayError
from assay.hub import loading, places, store, wording
from assay.hub.model import Author
from assay.sources import Loaded, ReadContext
from assay.sources.model import Described
from assay.workspace.hubs.model import name_in_use
from assay.workspace.runs.confinement import Unconfined


@dataclass(frozen=True)
class Done:
    summary: str
    rows: int = 0
    rejected: int = 0
    error: str | None = None
    sources: list[Described] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    """Further keys of the run's result."""


@dataclass(frozen=True)
class Work:
    given: dict[str, Any]
    host: Unconfined
    context: ReadContext
    log: Callable[[str], None]

    def hub_file(self, *, may_be_new: bool = False) -> Path:
        return places.hub_file(self.host.home(), self.given["hub"], may_be_new=may_be_new)

    def source(self) -> str | Path:
        if self.given["location"] == "-":
            raise AssayError("A run has no standard input. Save the rows in a file, and name that.")
        return self.host.source(self.given["location"])

    def unl_folder(self) -> Path:
        """A default work directory lies among the workspace's own files, where a server's run may name nothing else."""
        folder = Path(self.given["location"])
        if folder.parent == places.default_work(self.host.home()):
            places.check_name(folder.name)
            self.host.grant(folder)
            return folder
        return self.host.path(self.given["location"])

    def writing(self, action: str, *, may_make: bool = False) -> AbstractContextManager[store.Hub]:
        def waiting(line: str) -> None:
            self.log(line)
            self.context.progress("Waiting for its turn", 0, 1)

        author = Author(self.given["user"], action)
        return store.writing(self.hub_file(may_be_new=may_make), author, may_make=may_make, on_waiting=waiting)

    def load(self, loaded: Loaded, system: str, id_column: str) -> Done:
        with self.writing(f"load {system}", may_make=True) as hub:
            if self.given.get("new") and hub.state.systems:  # another run has made it since this one was queued
                raise name_in_use(hub.name)
            allowed = {key: self.given.get(key, False) for key in ("readmit", "overwrite")}
            loading.load(hub, loaded, system, id_column, self.context, **allowed)
            if hub.tally.is_rematched:
                self.log(f"All members were matched afresh, by: {', '.join(hub.summary().fields)}.")
        described = [Described(**loaded.description())]
        return Done(wording.of_load(hub.tally), loaded.table.rows, sources=described, facts={"tally": vars(hub.tally)})
