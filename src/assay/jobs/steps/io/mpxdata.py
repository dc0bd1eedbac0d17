from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from assay import reach
from assay.documents import MistakeError
from assay.files import check_distinct
from assay.hub import places
from assay.hub.model import ID_FIELD, Author, Mode
from assay.jobs.flow import Flow
from assay.jobs.step import Sink
from assay.jobs.wiring import Wiring
from assay.report.text import counted
from assay.runs import StepResult

if TYPE_CHECKING:
    from assay.hub.store import Hub

_OPEN: "dict[tuple[int, Path], Hub]" = {}
"""The hubs that each running job has begun to change."""


class Mpxdata(Sink):
    """Loads the rows into a hub as members, or writes their UNL files, once the whole job has succeeded. See
    [mpxdata](mpxdata.md#in-a-job)."""

    context_id: str
    """Names the hub, and the work directory."""
    src_code: str
    """The code of the members' system."""
    ixn_code: Mode = "MEMPUT"
    """Whether to load the members, or to write UNL files for a later bulk load."""
    id: str = ID_FIELD
    """The column of their ids in that system."""
    work_dir: str | None = None
    """The folder that holds the work directory. Default: `work` in the workspace's home."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        from assay.hub import loading, store, unl, wording
        from assay.hub.ids import check_ids

        run, id_column = wiring.run, rows.column(self.id)
        places.check_system(self.src_code)
        loading.checked_id_column(rows.names, id_column, "The step's input")
        path, run.writes_rows = places.hub_file(run.host.home(), self.context_id, may_be_new=True), True

        def put() -> StepResult:
            loaded = rows.loaded()
            # The job's steps share one transaction, or the second would wait for the first's turn to end.
            if not (hub := _OPEN.get((id(run), path))):
                author = Author("", f"job {run.document.path.stem}")
                hub = run.files.enter_context(store.writing(path, author, may_make=True, on_waiting=lambda _: None))
                _OPEN[id(run), path] = hub
                run.files.callback(_OPEN.pop, (id(run), path))
            loading.load(hub, loaded, self.src_code, id_column, rows.context)
            return self.result(wording.of_load(hub.tally), rows=loaded.table.rows)

        if self.ixn_code == "MEMPUT":
            return put
        if rows.find(ID_FIELD) not in (None, id_column):
            raise MistakeError(f"UNL files call the ids {ID_FIELD}, and another column has that name.", "id")
        folder = run.host.work_folder(self.context_id, self.work_dir)
        for name in unl.FILES:
            reach.current.admit(folder / name)
            run.outputs.append(folder / name)
        check_distinct(run.outputs)

        def compute() -> StepResult:
            loaded = rows.loaded()
            check_ids(rows.engine, loaded.table, id_column, loaded.name)
            table = loaded.table.rename([ID_FIELD if name == id_column else name for name in rows.names])
            unl.write(
                replace(loaded, table=table), self.src_code, path, rows.context, lambda n: wiring.aside(folder / n)
            )
            return self.result(f"The UNL files of {counted(table.rows, 'member')} in {folder}", rows=table.rows)

        return compute
