"""Fits a hub's model, and matches all of its members afresh. The engine does the work, so it may run on Spark."""

import dataclasses
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.engine import Table
from assay.engine.table import rebatched
from assay.errors import AssayError
from assay.hub import index, members
from assay.hub.clusters import keep_doubts, regrouped
from assay.hub.identity import assign
from assay.hub.matcher import Matcher, compared_columns, keep_model
from assay.hub.members import ENTITY, MEMBER, SYSTEM
from assay.hub.store import Hub
from assay.matching.clustering import DOUBTS
from assay.matching.entities import find_entities
from assay.matching.golden import Survivorship
from assay.matching.links import find_links
from assay.matching.model import Model, Rules
from assay.matching.records import schema_of
from assay.matching.run import prepare
from assay.matching.scoring import Scorer
from assay.sources import Loaded, ReadContext
from assay.sources.model import ReadLog
from assay.values.buffers import Ints, as_numpy, from_numpy

_FEWEST_DUPLICATES = 0.05
_LEAST_SAME_SOURCE = -6.0
"""These two are floors for a fitted model. Having no duplicates so far says little about the members still to come."""
_ENTRIES = pa.schema([("entry", pa.uint64())])


def set_model(hub: Hub, context: ReadContext, model: Model | None) -> None:
    """Matches all members afresh with this model, which is then fixed, or with a newly fitted one if it is None.

    A fitted model takes over the earlier one's hard rules, and is fixed if there are any.
    """
    if not hub.state.members:
        raise AssayError(f"The hub {hub.name!r} has no members left. Load some first.")
    if model:
        Survivorship.of(model, hub.state.columns)  # This raises if its survivorship names an unknown column.
    rematch(hub, context, np.zeros(0, np.int64), model)
    hub.state.is_model_fixed = bool(model) or Model.model_validate(hub.state.model).rules != Rules()
    hub.tally.members = hub.state.members
    hub.tally.entities = hub.state.entities


def rematch(hub: Hub, context: ReadContext, changed: Ints, model: Model | None, everyone: Table | None = None) -> None:
    """Matches all members with this model, or with one fitted to them, and rebuilds the index and the doubts.

    `changed` are the members that have new values. A caller that holds all members passes them as `everyone`.
    """
    engine = context.engine
    everyone = everyone or engine.load(members.schema_of(hub), rebatched(members.everyone(hub)))
    keep_model(hub, _fitted(hub, everyone, context, model))
    matcher = Matcher.of(hub)
    records = engine.transform(
        everyone, schema_of(matcher.scorer.model.fields), lambda batch, _: matcher.records(batch)
    )
    links = find_links(engine, records, matcher.scorer, context.progress)
    context.progress("Clustering", 0, 1)
    found = find_entities(engine, records, links, matcher.scorer)

    context.progress("Indexing", 0, 1)
    entries = engine.transform(
        records, _ENTRIES, lambda batch, _: pa.record_batch([from_numpy(matcher.entries(batch))], _ENTRIES)
    )
    index.rebuild(hub, (as_numpy(batch["entry"]) for batch in entries.stream()))
    numbers, before = _in_memory(everyone, MEMBER, ENTITY)
    [clusters] = _in_memory(found.members, "entity")
    doubts = pa.concat_batches([pa.RecordBatch.from_pylist([], DOUBTS), *found.doubts.cast(DOUBTS).stream()])
    decided = members.numbers_from(hub, "SELECT one AS n FROM decisions UNION SELECT other FROM decisions")
    if len(decided):  # The engine knows nothing of decisions, so the clusters that have any are clustered again here.
        is_ruled = np.isin(clusters, clusters[numbers.searchsorted(decided)])
        ruled = regrouped(hub, matcher, members.fetch(hub, numbers[is_ruled]))
        clusters[is_ruled] = ruled.entities
        left, right = (is_ruled[numbers.searchsorted(as_numpy(doubts[end]))] for end in ("left", "right"))
        doubts = pa.concat_batches([doubts.filter(from_numpy(~(left & right))), ruled.doubts])
    assign(hub, numbers, clusters, before, np.isin(numbers, changed))
    hub.run("DELETE FROM doubts")
    keep_doubts(hub, matcher.scorer, doubts)
    hub.state.fitted_duplicates = hub.state.members - hub.state.entities
    hub.state.changed_since_fit = 0
    hub.tally.is_rematched = True


def _fitted(hub: Hub, everyone: Table, context: ReadContext, model: Model | None) -> Scorer:
    """Returns a scorer with the members' value counts, and with the given model or one that is learnt from them."""
    tables = []
    for number, (system, columns) in enumerate(zip(hub.state.systems, compared_columns(hub.state), strict=True)):
        if system.members:
            own = everyone
            if system.members < everyone.rows:
                own = context.engine.transform(everyone, everyone.schema, functools.partial(_of_system, number))
            own = own.select(list(columns.values())).rename(list(columns))
            tables.append(Loaded(system.code, system.code, own, ReadLog(), None))
    if model:
        return prepare(tables, context, model).scorer
    options = dataclasses.replace(context.options, latest_year=hub.state.latest_year)
    scorer = prepare(tables, dataclasses.replace(context, options=options)).scorer
    learnt = scorer.model.model_dump(by_alias=True)
    earlier = hub.state.model or {}
    learnt["duplicates_per_row"] = max(learnt["duplicates_per_row"], _FEWEST_DUPLICATES)
    learnt["same_source"] = {code: max(bits, _LEAST_SAME_SOURCE) for code, bits in learnt["same_source"].items()}
    learnt |= {key: earlier[key] for key in ("rules", "survivorship") if key in earlier}
    try:
        return dataclasses.replace(scorer, model=Model.model_validate(learnt))
    except pydantic.ValidationError:
        raise AssayError(
            "The hard rules name a field that a fitted model would not have. Give the hub a model without them first."
        ) from None


def _of_system(system: int, batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    return batch.filter(pc.equal(batch[SYSTEM], system))


def _in_memory(table: Table, *columns: str) -> list[Ints]:
    batch = pa.concat_batches(list(table.stream(columns)))
    return [as_numpy(column).astype(np.int64) for column in batch.columns]
