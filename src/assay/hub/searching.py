"""Finding the entities that fit some values.

A search is a question about someone who may well be in the hub. So each entity's score is its share of the likelihood
of all those found, and of the one that is not there: two that fit equally well get at most a half each.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from assay.errors import AssayError, unknown_name
from assay.hub import members
from assay.hub.index import Postings
from assay.hub.matcher import Matcher
from assay.hub.members import ENTITY
from assay.hub.model import Hit
from assay.hub.showing import MOST_MEMBERS, values_of
from assay.hub.store import Hub
from assay.matching.records import column_for, standardised
from assay.values.buffers import Hashes, Ints, as_numpy

MOST_HITS = 100
_COMPARED, _POOLED = 150, 2_000
_MOST_BITS = 500


def search(hub: Hub, query: Mapping[str, str], most: int = 10, *, show_sensitive: bool = False) -> list[Hit]:
    """Best first. Only entities with more evidence for them than against are listed."""
    if not 1 <= most <= MOST_HITS:
        raise AssayError(f"A search gives from 1 to {MOST_HITS} entities.")
    matcher = Matcher.of(hub)
    scorer, asked = matcher.scorer, _as_record(hub, matcher, query)
    if not len(nearest := _nearest(hub, matcher.keys(asked)[:, 0])):
        return []
    around = members.with_their_entities(hub, nearest)
    batch = members.fetch(hub, np.union1d(nearest, around[:MOST_MEMBERS]))
    records = pa.concat_batches([asked, _only_for(asked, matcher).records(batch)])
    comparison = scorer.comparer(records).compare(np.zeros(len(batch), np.int64), np.arange(len(batch)) + 1)
    weights = scorer.weights(comparison).astype(np.float64)

    # One member may have the email, and another the phone.
    entities, owners = np.unique(as_numpy(batch[ENTITY]), return_inverse=True)
    best = np.full((len(entities), len(weights)), -np.inf)
    np.maximum.at(best, owners, np.where(comparison.levels >= 0, weights, -np.inf).T)
    totals = np.where(np.isfinite(best), best, 0).sum(axis=1)
    likelihoods = np.exp2(totals.clip(max=_MOST_BITS))
    scores = likelihoods / (likelihoods.sum() + hub.state.entities)

    hits = []
    for place in np.argsort(-totals, kind="stable")[: min(most, (totals > 0).sum())]:
        own = np.flatnonzero(owners == place)
        query_text = "SELECT member AS n FROM belonging WHERE entity = :entity LIMIT :most"
        numbers = members.numbers_from(hub, query_text, entity=int(entities[place]), most=MOST_MEMBERS)
        (values,) = values_of(hub, batch.take(own[[weights[:, own].sum(axis=0).argmax()]]), show_sensitive)
        figures = float(f"{scores[place]:.4g}"), round(float(totals[place]), 1)
        hits.append(Hit(int(entities[place]), *figures, list(members.names_of(hub, numbers).values()), values))
    return hits


def _as_record(hub: Hub, matcher: Matcher, query: Mapping[str, str]) -> pa.RecordBatch:
    """A name is one of the hub's columns, or of the model's fields."""
    fields = [
        field.model_copy(update={"columns": [*field.columns, field.name]})
        if field.name.casefold() not in map(str.casefold, field.full_names)
        else field
        for field in matcher.scorer.model.fields
    ]
    known = dict.fromkeys([*(field.name for field in fields), *hub.state.columns])
    for name in query:
        if name.casefold() not in map(str.casefold, known):
            raise unknown_name("field", name, known, where=f"the hub {hub.name}")
    given = {name: [value] for name, value in query.items() if value.strip()}
    if not any(column_for(field, list(given)) for field in fields):
        raise AssayError(
            f"Give a value for one of the fields that the hub compares: {', '.join(f.name for f in fields)}."
        )
    return standardised(pa.record_batch(given), fields, hub.state.day_first(given), source=-1)


def _only_for(asked: pa.RecordBatch, matcher: Matcher) -> Matcher:
    """One that leaves out the columns that no asked field is compared with, since standardising takes most time."""
    fields = matcher.scorer.model.fields
    names = {field.name for field in fields if not asked[field.name].null_count}
    for field in fields:
        names |= (
            {field.name, field.swaps_with} if field.swaps_with and names & {field.name, field.swaps_with} else set()
        )
    read = {name.casefold() for field in fields if field.name in names for name in (*field.columns, *field.full_names)}
    return Matcher(
        matcher.scorer, [{n: key for n, key in own.items() if n.casefold() in read} for own in matcher.columns]
    )


def _nearest(hub: Hub, keys: Hashes) -> Ints:
    """The members that share most with the query, where a rarer key counts for more. Ties go to the oldest."""
    postings = Postings(hub, keys := keys[keys != 0])
    ends, sizes = postings.spans(keys)
    pooled = np.where(sizes <= max(_POOLED, sizes[sizes > 0].min(initial=1 << 62)), sizes, 0)
    pool = np.unique(postings.members(ends, pooled))
    shared = np.zeros(len(pool))
    for key, size in zip(keys[sizes > 0], sizes[sizes > 0], strict=True):
        shared += postings.hold(key, pool) * np.log2(1 + hub.state.members / size)
    return np.sort(pool[np.argsort(-shared, kind="stable")[:_COMPARED]])
