"""A hub's model, set to work on its members."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.hub.index import entries_of
from assay.hub.members import DAY_FIRST, MEMBER, SYSTEM
from assay.hub.store import Hub, State
from assay.matching.buckets import RARE, Keys, part_name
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
"""What a search finds a field by, where that is not just its whole value."""
_SOUGHT_PIECES = {"address": (r"^(\S+ \S+) .*", r"\1"), "phone": (r".*(.{7})$", r"\1")}
"""An address without its town, and a phone number without its area code: a pattern, and what it leaves."""
_PIECE = "\0"
_UPPER = np.uint64(0xFFFFFFFF00000000)


def compared_columns(state: State) -> list[dict[str, str]]:
    """For each system, the name of each of its columns in a batch of members."""
    return [{state.columns[place]: str(place) for place in system.compared} for system in state.systems]


@dataclass(frozen=True)
class Matcher:
    scorer: Scorer
    columns: list[dict[str, str]]

    @classmethod
    def of(cls, hub: Hub) -> Self:
        """Its odds are those of the hub as it was fitted, so that a pair's stay the same from load to load."""
        state, frequencies = hub.state, _kept_frequencies(hub)
        codes = [system.code for system in state.systems]
        scorer = Scorer(Model.model_validate(state.model), frequencies, state.fitted_members, codes)
        return cls(scorer, compared_columns(state))

    @property
    def kinds(self) -> list[list[str]]:
        """Of the index's keys: the model's buckets, and then what else searches use."""
        model = self.scorer.model
        sought = ([part_name(each.name, part)] for each in model.fields for part in _SOUGHT_PARTS.get(each.role, [""]))
        pieces = ([_PIECE + each.name] for each in model.fields if each.role in _SOUGHT_PIECES)
        return [*model.all_buckets, *(kind for kind in sought if kind not in model.all_buckets), *pieces]

    def records(self, members: pa.RecordBatch) -> pa.RecordBatch:
        """In the same order. A record's row is its member's number."""
        fields, parts = self.scorer.model.fields, []
        groups = as_numpy(members[SYSTEM]) * 3 + as_numpy(members[DAY_FIRST]) + 1
        for group in (distinct := np.unique(groups).tolist()):
            own = members.filter(from_numpy(groups == group)) if len(distinct) > 1 else members
            (system, order), numbers = divmod(group, 3), own[MEMBER]
            cells = own.select(list(self.columns[system].values())).rename_columns(list(self.columns[system]))
            orders = dict.fromkeys(cells.schema.names, order == 2) if order else {}
            if not cells.num_columns:
                cells = pa.record_batch([numbers], [ROW])
            parts.append(standardised(cells, fields, orders, source=system).set_column(0, ROW, numbers))
        if len(parts) < 2:
            return parts[0] if parts else pa.RecordBatch.from_pylist([], schema_of(fields))
        return pa.concat_batches(parts).take(groups.argsort(kind="stable").argsort())

    def keys(self, records: pa.RecordBatch) -> Hashes:
        """As the index holds them, for each of the `kinds` and each record. Zero says that it has none."""
        kinds, values = self.kinds, {}
        for each in self.scorer.model.fields:
            values[each.name] = text = records[each.name]
            if each.role in _SOUGHT_PIECES:
                values[_PIECE + each.name] = pc.replace_substring_regex(text, *_SOUGHT_PIECES[each.role])
        keys = Keys(values, self.scorer.frequencies)
        found = np.zeros((len(kinds), len(records)), np.uint64)
        for number, kind in enumerate(kinds if len(records) else ()):
            has_one = (own := keys.of(kind)) != 0
            found[number] = np.maximum(mix(own, np.array(number, np.uint64)) & _UPPER, 1 << 32) * has_one
        return found

    def entries(self, records: pa.RecordBatch) -> Hashes:
        return entries_of(self.keys(records), as_numpy(records[ROW]))


def keep_model(hub: Hub, scorer: Scorer) -> None:
    hub.state.model, hub.state.fitted_members = scorer.model.model_dump(by_alias=True), hub.state.members
    _keep_frequencies(hub, scorer.frequencies)


def with_new_namesakes(hub: Hub, matcher: Matcher, members: pa.RecordBatch) -> Matcher:
    """Counts the names that have become common since the fit, or hundreds of new `Test User`s would be one person."""
    model = matcher.scorer.model
    if not model.namesakes or len(members) <= RARE:
        return matcher
    values = counted_values(usual_records(matcher.records(members), model), model.fields)
    frequencies = _kept_frequencies(hub)
    if len(_newly_common(frequencies, FULL_NAME, values[FULL_NAME])[0]):
        for field, own in values.items():  # what else the namesakes share, such as a town, has become common too
            frequencies = frequencies.with_counts(field, *_newly_common(frequencies, field, own))
        _keep_frequencies(hub, frequencies)
    return replace(matcher, scorer=replace(matcher.scorer, frequencies=frequencies))


def _newly_common(frequencies: Frequencies, field: str, values: pa.Array) -> tuple[pa.Array, Floats]:
    """The values that are commoner among these than `frequencies` says of the whole hub, with their new counts."""
    distinct, times = values.drop_null().value_counts().flatten()
    counts = as_numpy(times) * frequencies.sampled
    is_new = (as_numpy(times) > RARE) & (counts > frequencies.of_values(field, distinct))
    return distinct.filter(from_numpy(is_new)), counts[is_new]


def forget(hub: Hub, scorer: Scorer, records: pa.RecordBatch) -> None:
    """Takes these records out of the counts of rare values, since a phone number can be guessed from its hash."""
    fields, kept = scorer.model.fields, scorer.frequencies
    # Only what repeats is counted, and each count comes with some totals that are of no value.
    doubled = (pa.concat_batches([each, each]) for each in (records, records[:0]))
    twice, totals = (Frequencies.of(counted_values(each, fields), 1) for each in doubled)
    places = twice.hashes.searchsorted(kept.hashes).clip(max=len(twice.hashes) - 1)
    is_theirs = (twice.hashes[places] == kept.hashes) & (kept.counts <= RARE) & ~np.isin(kept.hashes, totals.hashes)
    counts = kept.counts - is_theirs * twice.counts[places] / 2
    stays = ~is_theirs | (counts > 1)
    _keep_frequencies(hub, Frequencies(kept.hashes[stays], counts[stays]))


def _kept_frequencies(hub: Hub) -> Frequencies:
    return Frequencies.from_arrow(pa.ipc.open_stream(hub.fact("frequencies")).read_next_batch())


def _keep_frequencies(hub: Hub, frequencies: Frequencies) -> None:
    batch, sink = frequencies.to_arrow(), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    hub.set_fact("frequencies", sink.getvalue().to_pybytes())
