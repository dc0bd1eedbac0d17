"""Finds the entities that fit some values.

The person who is sought may or may not be in the hub. So an entity's score is its share of the likelihood of all that
were found, and of the person not being there. Two entities that fit equally well get at most a half each.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from assay.errors import AssayError, unknown_name
from assay.hub import members
from assay.hub.display import MOST_MEMBERS, values_of
from assay.hub.index import Postings
from assay.hub.matcher import Matcher
from assay.hub.members import ENTITY, MEMBER
from assay.hub.model import Hit
from assay.hub.store import Hub
from assay.matching.model import Field
from assay.matching.records import column_for, schema_of, standardised
from assay.values.buffers import Floats, Hashes, Ints, as_numpy

MOST_HITS = 100
_COMPARED = 150
"""How many members are compared with the query, besides the others in their entities."""
_POOLED = 2_000
"""A key that more members have than this brings in no candidates, unless it is the query's rarest."""
_MOST_BITS = 500
"""Evidence is capped at this, so that 2 to its power stays a finite float."""
_BY_ID = 64.0
"""The evidence, in bits, for a member that was asked for by its id."""
_NAME_PARTS = ("first_name", "last_name")


def search(hub: Hub, query: Mapping[str, str], most: int = 10, *, show_sensitive: bool = False) -> list[Hit]:
    """Returns the entities with more evidence for them than against, best first."""
    if not 1 <= most <= MOST_HITS:
        raise AssayError(f"A search gives from 1 to {MOST_HITS} entities.")
    matcher = Matcher.of(hub)
    query = {name: value for name, value in query.items() if value.strip()}
    asked = _as_records(hub, matcher, query)
    nearest = _nearest(hub, np.unique(matcher.keys(asked))) if len(asked) else _named(hub, query)
    if not len(nearest):
        return []
    around = members.with_their_entities(hub, nearest)
    batch = members.fetch(hub, np.union1d(nearest, around[:MOST_MEMBERS]))
    entities, owners = np.unique(as_numpy(batch[ENTITY]), return_inverse=True)
    if len(asked):
        totals, fits = _weighed(matcher, asked, batch, owners)
    else:
        totals = np.full(len(entities), _BY_ID)
        fits = np.isin(as_numpy(batch[MEMBER]), nearest).astype(float)
    likelihoods = np.exp2(totals.clip(max=_MOST_BITS))
    scores = likelihoods / (likelihoods.sum() + hub.state.entities)

    def hit(place: int) -> Hit:
        entity = int(entities[place])
        own = np.flatnonzero(owners == place)
        [values] = values_of(hub, batch.take([own[fits[own].argmax()]]), show_sensitive)
        sql = "SELECT member AS n FROM belonging WHERE entity = :entity LIMIT :most"
        names = members.names_of(hub, members.numbers_from(hub, sql, entity=entity, most=MOST_MEMBERS))
        return Hit(entity, float(f"{scores[place]:.4g}"), round(float(totals[place]), 1), list(names.values()), values)

    return [hit(place) for place in np.argsort(-totals, kind="stable")[:most] if totals[place] > 0]


def _as_records(hub: Hub, matcher: Matcher, query: Mapping[str, str]) -> pa.RecordBatch:
    """Returns a standardised record for each way to read the query, or none if it gives only members' ids.

    There are two ways if a single word stands for a full name, since that may be the first name or the last.
    """
    fields = [_with_search_names(hub, field) for field in matcher.scorer.model.fields]
    accepted = dict.fromkeys(name for field in fields for name in (*field.columns, *field.full_names))
    known = dict.fromkeys([*accepted, *hub.state.columns])
    for name in query:
        if name.casefold() not in map(str.casefold, known):
            raise unknown_name("field", name, known, where=f"the hub {hub.name}")
    if not any(column_for(field, list(query)) for field in fields):
        if _ids_in(hub, query):
            return pa.RecordBatch.from_pylist([], schema_of(fields))
        raise AssayError(f"Give a value for one of the fields that the hub compares: {', '.join(accepted)}.")
    readings = [fields]
    single_words = {name.casefold() for name, value in query.items() if len(value.replace(",", " ").split()) == 1}
    full_names = {name.casefold() for field in fields if field.role == "last_name" for name in field.full_names}
    if ambiguous := single_words & full_names:
        readings.append([_reading_as_last_names(field, ambiguous) for field in fields])
    given = pa.record_batch({name: [value] for name, value in query.items()})
    return pa.concat_batches([standardised(given, each, hub.state.day_first(query), source=-1) for each in readings])


def _reading_as_last_names(field: Field, names: set[str]) -> Field:
    full_names = [name for name in field.full_names if name.casefold() not in names]
    columns = [*field.columns, *names] if field.role == "last_name" and field.full_names else field.columns
    return field.model_copy(update={"full_names": full_names, "columns": columns})


def _with_search_names(hub: Hub, field: Field) -> Field:
    """Lets a query call a field by its own name, and a person's name `name`, unless the hub has another use for it."""
    fields = (hub.state.model or {})["fields"]
    taken = {name.casefold() for name in (*hub.state.columns, *(each["name"] for each in fields))}
    first_of_role = next(each["name"] for each in fields if each["role"] == field.role)
    full_names = list(field.full_names)
    if field.role in _NAME_PARTS and field.name == first_of_role and "name" not in taken:
        full_names.append("name")
    columns = list(field.columns)
    if field.name.casefold() not in map(str.casefold, full_names):
        columns.append(field.name)
    return field.model_copy(update={"columns": columns, "full_names": full_names})


def _ids_in(hub: Hub, query: Mapping[str, str]) -> list[tuple[int, str]]:
    """Returns the system's number and the id, for each of the query's values that names a system's id column."""
    return [
        (number, value.strip())
        for name, value in query.items()
        for number, system in enumerate(hub.state.systems)
        if hub.state.columns[system.id_column].casefold() == name.casefold()
    ]


def _named(hub: Hub, query: Mapping[str, str]) -> Ints:
    found = (members.find(hub, system, id) for system, id in _ids_in(hub, query))
    return np.unique(np.array(list(filter(None, found)), np.int64))


def _weighed(matcher: Matcher, asked: pa.RecordBatch, batch: pa.RecordBatch, owners: Ints) -> tuple[Floats, Floats]:
    """Returns each entity's and each member's bits, by its best reading. `owners` says whose each member is."""
    comparer = matcher.scorer.comparer(pa.concat_batches([asked, _only_for(asked, matcher).records(batch)]))
    totals, fits = [], []
    for reading in range(len(asked)):
        comparison = comparer.compare(np.full(len(batch), reading), np.arange(len(batch)) + len(asked))
        weights = matcher.scorer.weights(comparison).astype(np.float64)
        # An entity gets each field's best weight, since one member may have the email, and another the phone.
        best = np.full((owners.max() + 1, len(weights)), -np.inf)
        np.maximum.at(best, owners, np.where(comparison.levels >= 0, weights, -np.inf).T)
        totals.append(np.where(np.isfinite(best), best, 0).sum(axis=1))
        fits.append(weights.sum(axis=0))
    return np.max(totals, axis=0), np.max(fits, axis=0)


def _only_for(asked: pa.RecordBatch, matcher: Matcher) -> Matcher:
    """Returns a matcher that reads only the columns that the query is compared with, since standardising is slow."""
    fields = matcher.scorer.model.fields
    names = {field.name for field in fields if asked[field.name].null_count < len(asked)}
    for field in fields:
        if field.swaps_with and names & {field.name, field.swaps_with}:
            names |= {field.name, field.swaps_with}
    read = {name.casefold() for field in fields if field.name in names for name in (*field.columns, *field.full_names)}
    columns = [{name: place for name, place in own.items() if name.casefold() in read} for own in matcher.columns]
    return Matcher(matcher.scorer, columns)


def _nearest(hub: Hub, keys: Hashes) -> Ints:
    """Returns the members that share most keys with the query. Rarer keys count for more. Ties go to the oldest."""
    keys = keys[keys != 0]
    postings = Postings(hub, keys)
    ends, sizes = postings.spans(keys)
    rarest = min(sizes[sizes > 0], default=0)
    pooled = np.where(sizes <= max(_POOLED, rarest), sizes, 0)
    pool = np.unique(postings.members(ends, pooled))
    shared = np.zeros(len(pool))
    for key, size in zip(keys[sizes > 0], sizes[sizes > 0], strict=True):
        shared += postings.hold(key, pool) * np.log2(1 + hub.state.members / size)
    return np.sort(pool[np.argsort(-shared, kind="stable")[:_COMPARED]])
