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
from assay.jobs.wiring import JobContext, Wiring
from assay.phrases import counted
from assay.runs import StepResult
from assay.sources import Loaded
from assay.sources.names import unique_names
from assay.values.buffers import as_numpy

if TYPE_CHECKING:
    from assay.hub.store import Hub

_HUBS: "weakref.WeakKeyDictionary[ExitStack, dict[Path, Hub | None]]" = weakref.WeakKeyDictionary()
"""The hubs that each running job loads, keyed by the run's `files`. A hub is None until it is opened."""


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
        prepare = self._put if self.ixn_code == "MEMPUT" else self._compute
        take = prepare(rows, id_column, path, wiring)
        wiring.run.needs_every_row = True
        engine = rows.engine
        reason = unique_names([*rows.names, "reason"])[-1]
        schema = rows.schema.append(pa.field(reason, pa.string()))
        rejects = 0

        def judge() -> Table:
            """Returns the rows with a reason beside each one whose id is missing or repeated."""
            nonlocal rejects
            table = rows.table()
            found = ids.faults_of(engine, table, id_column)
            rejects = found.rows
            if not rejects:
                return table.derive(
                    schema, lambda batch, _: batch.append_column(reason, pa.nulls(len(batch), pa.string()))
                )
            is_allowed = rejected.readers > 0 if self.max_errs is None else rejects <= self.max_errs
            if not is_allowed:
                raise AssayError(
                    f"{ids.in_words(found, id_column, 'its input')} Send such rows on with a step that has "
                    f"`from: {self.name}.rejected`, or allow that many with `max_errs`."
                )
            return ids.with_reasons(engine, table, found, id_column, reason)

        def act() -> StepResult:
            table = judged.table()
            loaded = rows.loaded()
            if not rejects:
                return take(loaded)
            fit = engine.transform(table, schema, lambda batch, _: batch.filter(batch[reason].is_null()))
            done = take(replace(loaded, table=fit.select(rows.names)))
            return replace(done, summary=f"{done.summary} Rejected: {counted(rejects, 'row')}.")

        judged = rows.then_same_rows(schema, wiring.blamed(judge))
        unfit = judged.filter(lambda batch: as_numpy(batch[reason].is_valid()))
        rejected = unfit.map_columns(lambda batch: batch)
        rejected.was_rejected = True
        wiring.run.tally.rejections.append(Rejections(unfit, lambda: rejects))
        wiring.on_run(act, rows, judged, unfit)
        return {MAIN: wiring.input, "rejected": rejected}

    def _put(self, rows: Flow, id_column: str, path: Path, wiring: Wiring) -> Callable[[Loaded], StepResult]:
        from assay.hub import loads, summaries

        _HUBS.setdefault(wiring.run.files, {})[path] = None

        def put(loaded: Loaded) -> StepResult:
            hub = _opened(wiring.run, path)
            loads.load(hub, loaded, self.src_code, id_column, rows.context, overwrite=self.overwrite)
            return self.result(summaries.of_load(hub.tally), rows=loaded.table.rows)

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


def _opened(run: JobContext, path: Path) -> "Hub":
    """Returns a hub, opened for writing in one transaction that all the job's steps share.

    The first call opens all the job's hubs in sorted order, so that two jobs cannot deadlock.
    """
    from assay.hub import store

    hubs = _HUBS[run.files]
    author = Author("", f"job {run.document.path.stem}")
    if hub := hubs[path]:
        return hub
    for each in sorted(hubs):
        hubs[each] = run.files.enter_context(store.writing(each, author, may_make=True, on_waiting=lambda _: None))
    return _opened(run, path)
