"""A hub's work, inside a run's process."""

import dataclasses
from collections.abc import Callable
from typing import Any, cast

from assay import sources
from assay.api.reading import Reading, read_context
from assay.errors import AssayError
from assay.files import check_output
from assay.hub import wording
from assay.hub.columns import checked_id_column
from assay.hub.model import ID_FIELD
from assay.hub.recognition import StrangersError
from assay.report import run_html
from assay.report.run_model import JobRun
from assay.results import FORMAT, now, to_plain
from assay.runs import Records, StepResult
from assay.workspace.hubs.work import Done, Work
from assay.workspace.runs.confinement import Unconfined
from assay.workspace.runs.orders import Errand, Order, Outcome, Reporter

_STAGES = 6


def run(errand: Errand, order: Order, host: Unconfined, reporter: Reporter) -> Outcome:
    """Bad input fails the run, with `is_refused` in its result; and `needs_overwrite`, if that would let it through."""
    given = errand.arguments
    asked = {key: value for key, value in given["reading"].items() if value is not None and key != "max_malformed"}
    reading = cast(Reading, {**order.reading(reporter), **asked})
    reporter.meter.expect(1, _STAGES)
    try:
        with read_context(reading) as context:
            done, engine = _ACTIONS[given["action"]](Work(given, host, context, reporter.log)), context.engine.name
    except AssayError as error:
        facts = {"is_refused": True, "needs_overwrite": isinstance(error, StrangersError)}
        done, engine = Done("Nothing was changed.", error=str(error), facts=facts), ""
    reporter.log(done.summary)
    records = Records(done.rows, done.rejected, sum(each.malformed.count for each in done.sources))
    step = StepResult(given["action"], "hub", done.summary, passed=not done.error, rows=done.rows)
    whole = JobRun(
        engine, now(), given["hub"] or "", "failed" if done.error else "succeeded", records, [step], done.sources
    )
    result = {"format": FORMAT, **to_plain(whole), "hub": given["hub"], **done.facts}
    return Outcome(whole.status, done.error, dataclasses.asdict(records), result, run_html.render(whole))


def _load(work: Work) -> Done:
    given, found = work.given, sources.find_one(work.source(), work.context)

    def check(schema: Any) -> None:
        checked_id_column(schema.names, given["id_column"], found.name)

    loaded = sources.load(found, work.context, check)
    sources.refuse_malformed(found.name, loaded.log, given["reading"]["max_malformed"])
    sources.refuse_uncalculated(loaded.table, loaded.log.stored)
    return work.load(loaded, given["system"], given["id_column"])


def _bulk_load(work: Work) -> Done:
    from assay.hub import unl

    loaded, system = unl.read(work.unl_folder(), work.context)
    return work.load(loaded, system, ID_FIELD)


def _set_model(work: Work) -> Done:
    from assay.hub.rematching import set_model
    from assay.matching.model import Model

    with work.writing(work.given["action"]) as hub:
        set_model(hub, work.context, work.given["model"] and Model.model_validate(work.given["model"]))
    return Done(wording.of_entities(hub.tally), hub.tally.members, facts={"tally": vars(hub.tally)})


def _export(work: Work) -> Done:
    from assay.hub import store
    from assay.hub.exporting import export
    from assay.report.text import counted
    from assay.sources.writers import FORMATS

    check_output(path := work.host.path(work.given["location"]), FORMATS)
    with store.reading(work.hub_file()) as hub:
        rows = export(hub, path, work.context.engine, golden=work.given["golden"])
    return Done(f"Wrote {counted(rows, 'golden record' if work.given['golden'] else 'member')} to {path}", rows)


def _mpxdata(work: Work) -> Done:
    from assay.workspace.hubs.extracts import run_extract

    return run_extract(work)


def _template(work: Work) -> Done:
    from assay.workspace.hubs.extracts import describe

    return describe(work)


_ACTIONS: dict[str, Callable[[Work], Done]] = {
    "load": _load,
    "bulk-load": _bulk_load,
    "model": _set_model,
    "refit": _set_model,
    "export": _export,
    "mpxdata": _mpxdata,
    "template": _template,
}
