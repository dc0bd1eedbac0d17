"""Applies a hub's model to its members: it makes their standardised records and their keys in the index."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.hub.index import entries_of
from assay.hub.members import DAY_FIRST, MEMBER, SYSTEM, UNKNOWN_ORDER
from assay.hub.store import Hub, HubState
from assay.matching.buckets import RARE, BucketKeys, part_name
from assay.matching.crowds import usual_records
from assay.matching.frequencies import Frequencies
from assay.matching.model import Model
from assay.matching.records import FULL_NAME, ROW, counted_values, schema_of, standardised
from assay.matching.scoring import Scorer
from assay.values.buffers import Floats, Hashes, as_numpy, from_numpy, mix

_SOUGHT_PARTS = {
    "gender": (),
    "generation": (),
    "last_name": ("", "sound"),
    "name": ("", "start", "rare word", "other rare word"),
}
"""The parts that a search finds a field by, for each role where that is not just the whole value, ""."""
_SOUGHT_PIECES = {"address": (r"^(\S+ \S+) .*", r"\1"), "phone": (r".*(.{7})$", r"\1")}
"""A pattern and its replacement, which leave an address without its town, or a phone without its area code."""
_PIECE = "\0"
"""This starts the name of such a piece, so that it cannot be a field's name."""
_UPPER = np.uint64(0xFFFFFFFF00000000)
_DATE_ORDERS = 3


def compared_columns(state: HubState) -> list[dict[str, str]]:
    """Returns, for each system, its columns' names mapped to their names in a batch of members."""
    return [{state.columns[place]: str(place) for place in system.compared} for system in state.systems]


@dataclass(frozen=True)
class Matcher:
    scorer: Scorer
    columns: list[dict[str, str]]

    @classmethod
    def of(cls, hub: Hub) -> Self:
        """Returns the stored matcher. It uses the counts from the fit, so a pair's odds are the same at each load."""
        state, frequencies = hub.state, _kept_frequencies(hub)
        codes = [system.code for system in state.systems]
        scorer = Scorer(Model.model_validate(state.model), frequencies, state.fitted_members, codes)
        return cls(scorer, compared_columns(state))

    @property
    def kinds(self) -> list[list[str]]:
        """The kinds of key in the index: first the model's blocking buckets, then those that only searches use."""
        model = self.scorer.model
        sought = ([part_name(each.name, part)] for each in model.fields for part in _SOUGHT_PARTS.get(each.role, [""]))
        pieces = ([_PIECE + each.name] for each in model.fields if each.role in _SOUGHT_PIECES)
        return [*model.all_buckets, *(kind for kind in sought if kind not in model.all_buckets), *pieces]

    def records(self, members: pa.RecordBatch) -> pa.RecordBatch:
        """Returns the members' standardised records, in the same order. A record's `ROW` is its member's number."""
        # Members are standardised together if they have the same system and the same date order.
        groups = as_numpy(members[SYSTEM]) * _DATE_ORDERS + as_numpy(members[DAY_FIRST])
        distinct = np.unique(groups).tolist()
        if not distinct:
            return pa.RecordBatch.from_pylist([], schema_of(self.scorer.model.fields))
        if len(distinct) == 1:
            return self._records_of_group(members)
        parts = [self._records_of_group(members.filter(from_numpy(groups == group))) for group in distinct]
        return pa.concat_batches(parts).take(groups.argsort(kind="stable").argsort())

    def _records_of_group(self, members: pa.RecordBatch) -> pa.RecordBatch:
        system = members[SYSTEM][0].as_py()
        order = members[DAY_FIRST][0].as_py()
        columns = self.columns[system]
        cells = members.select(list(columns.values())).rename_columns(list(columns))
        day_first = {} if order == UNKNOWN_ORDER else dict.fromkeys(columns, bool(order))
        if not columns:  # A batch needs some column to have a length.
            cells = pa.record_batch([members[MEMBER]], [ROW])
        records = standardised(cells, self.scorer.model.fields, day_first, source=system)
        return records.set_column(0, ROW, members[MEMBER])

    def keys(self, records: pa.RecordBatch) -> Hashes:
        """Returns the records' keys in the index, with a row for each of the `kinds`, and 0 where a record has none."""
        kinds = self.kinds
        found = np.zeros((len(kinds), len(records)), np.uint64)
        if not len(records):
            return found
        values = {}
        for field in self.scorer.model.fields:
            values[field.name] = text = records[field.name]
            if field.role in _SOUGHT_PIECES:
                values[_PIECE + field.name] = pc.replace_substring_regex(text, *_SOUGHT_PIECES[field.role])
        keys = BucketKeys(values, self.scorer.frequencies)
        for number, kind in enumerate(kinds):
            hashes = keys.of(kind)
            has_key = hashes != 0  # This comes first, since `mix` changes the hashes in place.
            shortened = mix(hashes, np.array(number, np.uint64)) & _UPPER
            found[number] = np.maximum(shortened, 1 << 32) * has_key  # A key is never 0.
        return found

    def entries(self, records: pa.RecordBatch) -> Hashes:
        return entries_of(self.keys(records), as_numpy(records[ROW]))


def keep_model(hub: Hub, scorer: Scorer) -> None:
    hub.state.model = scorer.model.model_dump(by_alias=True)
    hub.state.fitted_members = hub.state.members
    _keep_frequencies(hub, scorer.frequencies)


def with_new_namesakes(hub: Hub, matcher: Matcher, members: pa.RecordBatch) -> Matcher:
    """Counts the names that have become common since the fit, or hundreds of new `Test User`s would be one person."""
    model = matcher.scorer.model
    if not model.namesakes or len(members) <= RARE:
        return matcher
    values = counted_values(usual_records(matcher.records(members), model), model.fields)
    frequencies = _kept_frequencies(hub)
    common_names, _ = _newly_common(frequencies, FULL_NAME, values[FULL_NAME])
    if len(common_names):
        for field, own in values.items():  # What else the namesakes share, such as a town, has become common too.
            frequencies = frequencies.with_counts(field, *_newly_common(frequencies, field, own))
        _keep_frequencies(hub, frequencies)
    return replace(matcher, scorer=replace(matcher.scorer, frequencies=frequencies))


def _newly_common(frequencies: Frequencies, field: str, values: pa.Array) -> tuple[pa.Array, Floats]:
    """Returns the values that are commoner here than `frequencies` says of the whole hub, and their new counts."""
    distinct, times = values.drop_null().value_counts().flatten()
    counts = as_numpy(times) * frequencies.sampled
    is_new = (as_numpy(times) > RARE) & (counts > frequencies.of_values(field, distinct))
    return distinct.filter(from_numpy(is_new)), counts[is_new]


def forget(hub: Hub, scorer: Scorer, records: pa.RecordBatch) -> None:
    """Takes these records out of the counts of rare values, since a phone number can be guessed from its hash."""
    fields = scorer.model.fields
    kept = scorer.frequencies
    # Frequencies count only what repeats, so the records go in twice. They also hold some totals, which must stay.
    twice = Frequencies.of(counted_values(pa.concat_batches([records, records]), fields), 1)
    totals = Frequencies.of(counted_values(records[:0], fields), 1)
    places = twice.hashes.searchsorted(kept.hashes).clip(max=len(twice.hashes) - 1)
    is_theirs = (twice.hashes[places] == kept.hashes) & (kept.counts <= RARE) & ~np.isin(kept.hashes, totals.hashes)
    counts = kept.counts - is_theirs * twice.counts[places] / 2
    stays = ~is_theirs | (counts > 1)
    _keep_frequencies(hub, Frequencies(kept.hashes[stays], counts[stays]))


def _kept_frequencies(hub: Hub) -> Frequencies:
    return Frequencies.from_arrow(pa.ipc.open_stream(hub.fact("frequencies")).read_next_batch())


def _keep_frequencies(hub: Hub, frequencies: Frequencies) -> None:
    batch = frequencies.to_arrow()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    hub.set_fact("frequencies", sink.getvalue().to_pybytes())
