"""A hub's work, inside a run's process."""

import dataclasses
from pathlib import Path
from typing import Any, cast

from assay import sources
from assay.api.context import ReadingKeywords, read_context
from assay.errors import AssayError
from assay.files import check_output
from assay.hub import places, summaries
from assay.hub.columns import checked_id_column
from assay.hub.model import ID_FIELD
from assay.hub.recognition import StrangersError
from assay.sources.settings import context_for
from assay.workspace.hubs import kinds
from assay.workspace.hubs.results import HubResult
from assay.workspace.hubs.work import HubWork
from assay.workspace.runs.orders import RunContext, RunOutcome

_STAGES = 6
"""How many stages of progress a load reports."""


def carry_out(request: kinds.HubRequest, run: RunContext) -> RunOutcome:
    """Bad input fails the run, with `is_refused` in its result; and `needs_overwrite`, if that would let it through."""
    options = dataclasses.asdict(request.reading)
    asked = {key: value for key, value in options.items() if value is not None and key != "max_malformed"}
    run.meter.expect(1, _STAGES)
    try:
        with read_context(cast(ReadingKeywords, {**run.reading, **asked})) as context:
            result = _result(request, HubWork(request.hub, run, context))
            result = dataclasses.replace(result, engine=context.engine.name)
    except AssayError as error:
        facts = {"is_refused": True, "needs_overwrite": isinstance(error, StrangersError)}
        result = HubResult("Nothing was changed.", error=str(error), facts=facts)
    run.log(result.summary)
    result = dataclasses.replace(result, hub=request.hub, action=request.action)
    return RunOutcome("failed" if result.error else "succeeded", result.error, result.records, result.to_json())


def _result(request: kinds.HubRequest, work: HubWork) -> HubResult:
    match request:
        case kinds.HubLoad():
            return _load(request, work)
        case kinds.HubBulkLoad():
            return _bulk_load(request, work)
        case kinds.HubNewModel():
            return _set_model(request, work)
        case kinds.HubExport():
            return _export(request, work)
    from assay.workspace.hubs import extracts

    if isinstance(request, kinds.HubExtract):
        return extracts.run_extract(request, work)
    assert isinstance(request, kinds.ExtractLayout)
    return extracts.describe(request, work)


def _load(request: kinds.HubLoad, work: HubWork) -> HubResult:
    found = sources.find_one(work.source(request.location), work.context)

    def check(schema: Any) -> None:
        checked_id_column(schema.names, request.id_column, found.name)

    loaded = sources.load(found, work.context, check)
    sources.refuse_malformed(found.name, loaded.log, request.reading.max_malformed)
    sources.refuse_uncalculated(loaded.table, loaded.log.stored)
    work = dataclasses.replace(work, context=context_for(found, work.context))  # the table may have a date order
    return work.load(request, loaded, request.system, request.id_column)


def _bulk_load(request: kinds.HubBulkLoad, work: HubWork) -> HubResult:
    from assay.hub import unl

    host = work.run.host
    folder = Path(request.location)
    # A default work directory lies among the workspace's own files, where a server's run may name nothing else.
    if folder.parent == places.default_work(host.home()):
        places.check_name(folder.name)
        host.grant(folder)
    else:
        folder = host.path(request.location)
    loaded, system = unl.read(folder, work.context)
    return work.load(request, loaded, system, ID_FIELD)


def _set_model(request: kinds.HubNewModel, work: HubWork) -> HubResult:
    from assay.hub.full_match import set_model
    from assay.matching.model import Model

    with work.writing(request.action) as hub:
        set_model(hub, work.context, Model.model_validate(request.model) if request.model else None)
    return HubResult(summaries.of_entities(hub.tally), hub.tally.members, facts={"tally": vars(hub.tally)})


def _export(request: kinds.HubExport, work: HubWork) -> HubResult:
    from assay.hub import store
    from assay.hub.export import export
    from assay.phrases import counted
    from assay.sources.writers import FORMATS

    path = work.run.host.path(request.location)
    check_output(path, FORMATS)
    with store.reading(work.hub_file()) as hub:
        rows = export(hub, path, work.context.engine, golden=request.golden)
    return HubResult(f"Wrote {counted(rows, 'golden record' if request.golden else 'member')} to {path}", rows)
