"""Finding the entities that fit some values.

A search is a question about someone who may well be in the hub. So each entity's score is its share of the likelihood
of all those found, and of the one that is not there: two that fit equally well get at most a half each.
"""

import functools
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from assay.errors import AssayError, unknown_name
from assay.hub import members
from assay.hub.index import Postings
from assay.hub.matcher import Matcher
from assay.hub.members import ENTITY, MEMBER
from assay.hub.model import Hit
from assay.hub.showing import MOST_MEMBERS, values_of
from assay.hub.store import Hub
from assay.matching.model import Field
from assay.matching.records import column_for, schema_of, standardised
from assay.values.buffers import Floats, Hashes, Ints, as_numpy

MOST_HITS = 100
_COMPARED, _POOLED = 150, 2_000
_MOST_BITS, _BY_ID = 500, 64.0
_NAME_PARTS = ("first_name", "last_name")


def search(hub: Hub, query: Mapping[str, str], most: int = 10, *, show_sensitive: bool = False) -> list[Hit]:
    """Best first. Only entities with more evidence for them than against are listed."""
    if not 1 <= most <= MOST_HITS:
        raise AssayError(f"A search gives from 1 to {MOST_HITS} entities.")
    matcher = Matcher.of(hub)
    asked = _as_records(hub, matcher, query := {name: value for name, value in query.items() if value.strip()})
    if not len(nearest := _nearest(hub, np.unique(matcher.keys(asked))) if len(asked) else _named(hub, query)):
        return []
    around = members.with_their_entities(hub, nearest)
    batch = members.fetch(hub, np.union1d(nearest, around[:MOST_MEMBERS]))
    entities, owners = np.unique(as_numpy(batch[ENTITY]), return_inverse=True)
    if len(asked):
        totals, fits = _weighed(matcher, asked, batch, owners)
    else:
        totals, fits = np.full(len(entities), _BY_ID), np.isin(as_numpy(batch[MEMBER]), nearest).astype(float)
    likelihoods = np.exp2(totals.clip(max=_MOST_BITS))
    scores = likelihoods / (likelihoods.sum() + hub.state.entities)

    hits = []
    for place in np.argsort(-totals, kind="stable")[: min(most, (totals > 0).sum())]:
        own = np.flatnonzero(owners == place)
        query_text = "SELECT member AS n FROM belonging WHERE entity = :entity LIMIT :most"
        numbers = members.numbers_from(hub, query_text, entity=int(entities[place]), most=MOST_MEMBERS)
        (values,) = values_of(hub, batch.take(own[[fits[own].argmax()]]), show_sensitive)
        figures = float(f"{scores[place]:.4g}"), round(float(totals[place]), 1)
        hits.append(Hit(int(entities[place]), *figures, list(members.names_of(hub, numbers).values()), values))
    return hits


def _as_records(hub: Hub, matcher: Matcher, query: Mapping[str, str]) -> pa.RecordBatch:
    """One for each way to read the query: a single word in place of a full name may be either of its parts."""
    fields = list(map(functools.partial(_answering, hub), matcher.scorer.model.fields))
    accepted = dict.fromkeys(name for field in fields for name in (*field.columns, *field.full_names))
    known = dict.fromkeys([*accepted, *hub.state.columns])
    for name in query:
        if name.casefold() not in map(str.casefold, known):
            raise unknown_name("field", name, known, where=f"the hub {hub.name}")
    if not any(column_for(field, list(query)) for field in fields):
        if _ids_in(hub, query):
            return pa.RecordBatch.from_pylist([], schema_of(fields))
        raise AssayError(f"Give a value for one of the fields that the hub compares: {', '.join(accepted)}.")
    given = pa.record_batch({name: [value] for name, value in query.items()})
    records = [standardised(given, fields, hub.state.day_first(query), source=-1)]
    words = {name.casefold() for name, value in query.items() if len(value.replace(",", " ").split()) == 1}
    if words := words & {name.casefold() for each in fields if each.role == "last_name" for name in each.full_names}:
        fields = [
            field.model_copy(
                update={
                    "full_names": [name for name in field.full_names if name.casefold() not in words],
                    "columns": [*field.columns, *(words if field.role == "last_name" and field.full_names else ())],
                }
            )
            for field in fields
        ]
        records.append(standardised(given, fields, hub.state.day_first(query), source=-1))
    return pa.concat_batches(records)


def _answering(hub: Hub, field: Field) -> Field:
    """To its own name too; and the parts of a person's name to `name`, unless that is something else."""
    fields = (hub.state.model or {})["fields"]
    taken = {name.casefold() for name in (*hub.state.columns, *(each["name"] for each in fields))}
    leading = {next((each["name"] for each in fields if each["role"] == role), None) for role in _NAME_PARTS}
    full_names = [*field.full_names, *["name"] * (field.name in leading and "name" not in taken)]
    own = [field.name] * (field.name.casefold() not in map(str.casefold, full_names))
    return field.model_copy(update={"columns": [*field.columns, *own], "full_names": full_names})


def _ids_in(hub: Hub, query: Mapping[str, str]) -> list[tuple[int, str]]:
    """Each with a system whose ids are in the column of that name."""
    columns = [hub.state.columns[system.id_column].casefold() for system in hub.state.systems]
    return [(n, id.strip()) for name, id in query.items() for n, own in enumerate(columns) if own == name.casefold()]


def _named(hub: Hub, query: Mapping[str, str]) -> Ints:
    found = (members.find(hub, system, id) for system, id in _ids_in(hub, query))
    return np.unique(np.array(list(filter(None, found)), np.int64))


def _weighed(matcher: Matcher, asked: pa.RecordBatch, batch: pa.RecordBatch, owners: Ints) -> tuple[Floats, Floats]:
    """The bits for each entity, and for each member, in the reading that suits it best."""
    comparer = matcher.scorer.comparer(pa.concat_batches([asked, _only_for(asked, matcher).records(batch)]))
    totals, fits = [], []
    for reading in range(len(asked)):
        comparison = comparer.compare(np.full(len(batch), reading), np.arange(len(batch)) + len(asked))
        weights = matcher.scorer.weights(comparison).astype(np.float64)
        # One member may have the email, and another the phone.
        best = np.full((owners.max() + 1, len(weights)), -np.inf)
        np.maximum.at(best, owners, np.where(comparison.levels >= 0, weights, -np.inf).T)
        totals.append(np.where(np.isfinite(best), best, 0).sum(axis=1))
        fits.append(weights.sum(axis=0))
    return np.max(totals, axis=0), np.max(fits, axis=0)


def _only_for(asked: pa.RecordBatch, matcher: Matcher) -> Matcher:
    """One that leaves out the columns that no asked field is compared with, since standardising takes most time."""
    fields = matcher.scorer.model.fields
    names = {field.name for field in fields if asked[field.name].null_count < len(asked)}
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
