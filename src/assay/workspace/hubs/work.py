"""What the runners of a hub share."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from assay.errors import AssayError
from assay.hub import loads, places, store, summaries
from assay.hub.model import Author
from assay.sources import Loaded, ReadContext
from assay.sources.model import Described
from assay.workspace.hubs.kinds import MemberLoad
from assay.workspace.hubs.model import name_in_use
from assay.workspace.hubs.results import HubResult
from assay.workspace.runs.orders import RunContext


@dataclass(frozen=True)
class HubWork:
    """A run's access to its hub and its sources."""

    hub: str
    run: RunContext
    context: ReadContext

    def hub_file(self, *, may_be_new: bool = False) -> Path:
        return places.hub_file(self.run.host.home(), self.hub, may_be_new=may_be_new)

    def source(self, location: str) -> str | Path:
        if location == "-":
            raise AssayError("A run has no standard input. Save the rows in a file, and name that.")
        return self.run.host.source(location)

    def writing(self, action: str, *, may_make: bool = False) -> AbstractContextManager[store.Hub]:
        """Opens the hub for a change, once no other change is under way."""

        def waiting(line: str) -> None:
            self.run.log(line)
            self.context.progress("Waiting for its turn", 0, 1)

        author = Author(self.run.user, action)
        return store.writing(self.hub_file(may_be_new=may_make), author, may_make=may_make, on_waiting=waiting)

    def load(self, request: MemberLoad, loaded: Loaded, system: str, id_column: str) -> HubResult:
        with self.writing(f"load {system}", may_make=True) as hub:
            if request.new and hub.state.systems:  # another run has made it since this one was queued
                raise name_in_use(hub.name)
            loads.load(
                hub, loaded, system, id_column, self.context, readmit=request.readmit, overwrite=request.overwrite
            )
            if hub.tally.is_rematched:
                self.run.log(f"All members were matched afresh, by: {', '.join(hub.summary().fields)}.")
        described = [Described(**loaded.description())]
        facts = {"tally": vars(hub.tally)}
        return HubResult(summaries.of_load(hub.tally), loaded.table.rows, sources=described, facts=facts)
