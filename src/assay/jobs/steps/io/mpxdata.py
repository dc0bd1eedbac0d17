import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pydantic

from assay import reach
from assay.documents import MistakeError
from assay.engine import Table
from assay.errors import AssayError
from assay.files import check_distinct
from assay.hub import places
from assay.hub.model import ID_FIELD, Author, Mode
from assay.jobs.flow import Flow
from assay.jobs.records import Rejections
from assay.jobs.step import MAIN, Outlets, Sink
from assay.jobs.wiring import Run, Wiring
from assay.report.text import counted
from assay.runs import StepResult
from assay.sources import Loaded
from assay.sources.names import unique_names
from assay.values.buffers import as_numpy

if TYPE_CHECKING:
    from assay.hub.store import Hub

_HUBS: "weakref.WeakKeyDictionary[ExitStack, dict[Path, Hub | None]]" = weakref.WeakKeyDictionary()
"""Those that each job loads, by its run's `files`. They are None until they are open."""


class MpxdataStep(Sink):
    """Loads the rows into a hub as members, or writes their UNL files, once the whole job has succeeded. A row with no
    id, or with that of an earlier row, goes with a `reason` to the outlet `rejected`. See
    [mpxdata](mpxdata.md#in-a-job)."""

    OUTLETS = ("rejected",)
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
    max_errs: pydantic.NonNegativeInt | None = None
    """More rejects than this stop the job. Without it: any number if a step reads `rejected`, and else none."""
    overwrite: bool = False
    """Loads the rows even if that changes most of the known members [beyond recognition](hub.md#loads)."""

    def build(self, wiring: Wiring) -> Outlets:
        from assay.hub import columns, ids

        rows = self.chosen(wiring.input)
        id_column = columns.checked_id_column(rows.names, rows.column(self.id), "The step's input")
        places.check_system(self.src_code)
        path = places.hub_file(wiring.run.host.home(), self.context_id, may_be_new=True)
        take = (
            self._put(rows, id_column, path, wiring)
            if self.ixn_code == "MEMPUT"
            else self._compute(rows, id_column, path, wiring)
        )
        engine, reason, faults = rows.engine, unique_names([*rows.names, "reason"])[-1], list[Table]()
        schema, wiring.run.writes_rows = rows.schema.append(pa.field(reason, pa.string())), True

        def judge() -> Table:
            table = rows.table()
            faults.append(found := ids.faults_of(engine, table, id_column))
            if not found.rows:
                return table.derive(
                    schema, lambda b, _: pa.record_batch([*b.columns, pa.nulls(len(b), pa.string())], schema)
                )
            if found.rows > (self.max_errs or 0) and not (self.max_errs is None and rejected.readers):
                raise AssayError(
                    f"{ids.in_words(found, id_column, 'its input')} Send such rows on with a step that has "
                    f"`from: {self.name}.rejected`, or allow that many with `max_errs`."
                )
            return ids.with_reasons(engine, table, found, id_column, reason)

        def act() -> StepResult:
            table, loaded = judged.table(), rows.loaded()
            if not (count := faults[0].rows):
                return take(loaded)
            fit = engine.transform(table, schema, lambda batch, _: batch.filter(batch[reason].is_null()))
            done = take(replace(loaded, table=fit.select(rows.names)))
            return replace(done, summary=f"{done.summary} Rejected: {counted(count, 'row')}.")

        judged = rows.then(schema, wiring.blamed(judge))
        unfit = judged.filter(lambda batch: as_numpy(batch[reason].is_valid()))
        rejected = unfit.map_columns(lambda batch: batch)
        judged.keeps_rows, rejected.was_rejected = lambda: True, True
        wiring.run.tally.rejections.append(Rejections(unfit, lambda: sum(each.rows for each in faults)))
        wiring.on_run(act, rows, judged, unfit)
        return {MAIN: wiring.input, "rejected": rejected}

    def _put(self, rows: Flow, id_column: str, path: Path, wiring: Wiring) -> Callable[[Loaded], StepResult]:
        from assay.hub import loading, wording

        _HUBS.setdefault(wiring.run.files, {})[path] = None

        def put(loaded: Loaded) -> StepResult:
            hub = _opened(wiring.run, path)
            loading.load(hub, loaded, self.src_code, id_column, rows.context, overwrite=self.overwrite)
            return self.result(wording.of_load(hub.tally), rows=loaded.table.rows)

        return put

    def _compute(self, rows: Flow, id_column: str, path: Path, wiring: Wiring) -> Callable[[Loaded], StepResult]:
        from assay.hub import unl

        if rows.find(ID_FIELD) not in (None, id_column):
            raise MistakeError(f"UNL files call the ids {ID_FIELD}, and another column has that name.", "id")
        folder = wiring.run.host.work_folder(self.context_id, self.work_dir)
        for name in unl.FILES:
            reach.current.admit(folder / name)
            wiring.run.outputs.append(folder / name)
        check_distinct(wiring.run.outputs)

        def compute(loaded: Loaded) -> StepResult:
            table = loaded.table.rename([ID_FIELD if name == id_column else name for name in rows.names])
            unl.write(
                replace(loaded, table=table), self.src_code, path, rows.context, lambda n: wiring.aside(folder / n)
            )
            return self.result(f"The UNL files of {counted(table.rows, 'member')} are in {folder}.", rows=table.rows)

        return compute


def _opened(run: Run, path: Path) -> "Hub":
    """A job's steps share one transaction. All jobs open their hubs in one order, so no two wait for each other."""
    from assay.hub import store

    hubs, author = _HUBS[run.files], Author("", f"job {run.document.path.stem}")
    if hub := hubs[path]:
        return hub
    for each in sorted(hubs):
        hubs[each] = run.files.enter_context(store.writing(each, author, may_make=True, on_waiting=lambda _: None))
    return _opened(run, path)
