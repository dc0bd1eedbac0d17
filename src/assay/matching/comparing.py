"""How alike pairs of records are, field by field."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.matching import standard
from assay.matching.frequencies import Frequencies
from assay.matching.likeness import Pairs
from assay.matching.model import Model
from assay.matching.records import FULL_NAME, SOURCE, full_names
from assay.matching.roles import ROLES
from assay.matching.vocabulary import Vocabulary, generations_of
from assay.values.buffers import Bools, Ints, as_numpy

MISSING = -1
Levels = NDArray[np.int8]


@dataclass(frozen=True)
class Comparison:
    """The matrices have a row for each field, and a column for each pair."""

    levels: Levels
    """Places in the role's `names`, or `MISSING`."""
    counts: NDArray[np.float32]
    """Of the commoner of the two values, in `Frequencies`. Zero where they are different."""
    swaps: Levels
    """For each pair, how many fields were compared crosswise."""
    sources: Ints
    """For each pair, the table that both rows come from, or -1."""
    name_counts: NDArray[np.float32]
    """For each pair, the count of the commoner of the two full names."""
    are_two_generations: Bools
    """For each pair, whether one row is a `Sr` and the other a `Jr`, or the like."""

    def take(self, pairs: Ints) -> "Comparison":
        by_pair = self.swaps[pairs], self.sources[pairs], self.name_counts[pairs], self.are_two_generations[pairs]
        return Comparison(self.levels[:, pairs], self.counts[:, pairs], *by_pair)


def differ(one: Ints, other: Ints) -> Bools:
    """Whether both values are present, and not the same. A missing one is -1."""
    found: Bools = (one != other) & (one >= 0) & (other >= 0)
    return found


def _generations_taken_out(records: pa.RecordBatch, fields: Sequence[str]) -> tuple[pa.RecordBatch, Ints]:
    """The records with `john jr` as `john`, and each row's generation from the first of the fields that has one."""
    generations = np.full(len(records), -1)
    for name in fields:
        encoded = records[name].dictionary_encode()
        if ((found := generations_of(encoded.dictionary)) >= 0).any():
            own = np.append(found, -1)[as_numpy(encoded.indices.fill_null(-1))]
            generations = np.where(generations >= 0, generations, own)
            plain = standard.without_generation(encoded.dictionary).take(encoded.indices)
            records = records.set_column(records.schema.get_field_index(name), name, plain)
    return records, generations


class Comparer:
    """For pairs within one batch of records, named by their places in it."""

    def __init__(self, records: pa.RecordBatch, model: Model, frequencies: Frequencies) -> None:
        # A rule is about a field's own value, so its field is not tried crosswise.
        ruled = {*model.rules.never_merge_if_different, *itertools.chain(*model.rules.always_merge_if_same)}
        fields = model.fields
        self._fields, self._sources = fields, as_numpy(records[SOURCE])
        places = {field.name: place for place, field in enumerate(fields)}
        self._swaps = [
            (places[field.name], places[field.swaps_with])
            for field in fields
            if field.swaps_with and not ruled & {field.name, field.swaps_with}
        ]
        partners = {fields[one].name: fields[other].name for pair in self._swaps for one, other in (pair, pair[::-1])}
        records, generations = _generations_taken_out(records, model.generations_in)
        self.generations = generations
        """For each row, the number of its generation, or -1."""
        self.codes: list[Ints] = []
        """For each field, the number of each row's value, or -1. Those of the field that it swaps with follow."""
        self._values: list[Vocabulary] = []
        for field in fields:
            names = [field.name, *filter(None, [partners.get(field.name)])]
            encoded = pa.concat_arrays([records[name] for name in names]).dictionary_encode()
            self.codes.append(as_numpy(encoded.indices.fill_null(-1)).astype(np.int64))
            self._values.append(Vocabulary(field.name, encoded.dictionary, frequencies))
        self._name_counts = np.zeros(len(records), np.float32)
        if model.namesakes:
            self._name_counts[:] = frequencies.of_values(FULL_NAME, full_names(records, fields).fill_null(""))

    def compare(self, left: Ints, right: Ints) -> Comparison:
        shape = len(self._fields), len(left)
        sources = np.where(self._sources[left] == self._sources[right], self._sources[left], -1)
        found = Comparison(
            levels=np.empty(shape, np.int8),
            counts=np.empty(shape, np.float32),
            swaps=np.zeros(len(left), np.int8),
            sources=sources,
            name_counts=np.maximum(self._name_counts[left], self._name_counts[right]),
            are_two_generations=differ(self.generations[left], self.generations[right]),
        )
        for place in range(len(self._fields)):
            found.levels[place], found.counts[place] = self._compare(place, left, right)
        for pair in self._swaps:
            self._try_crosswise(list(pair), left, right, found)
        return found

    def _compare(self, place: int, left: Ints, right: Ints) -> tuple[Levels, NDArray[np.float32]]:
        role, values = ROLES[self._fields[place].role], self._values[place]
        left, right = self.codes[place][left], self.codes[place][right]
        is_present = (left >= 0) & (right >= 0)
        levels = is_present.astype(np.int8) - np.int8(1)
        if len(unlike := np.flatnonzero(is_present & (left != right))):
            pairs, found = (
                Pairs(values, left[unlike], right[unlike]),
                np.full(len(unlike), len(role.levels) + 1, np.int8),
            )
            for number, level in reversed(list(enumerate(role.levels, 1))):
                found[level.test(pairs)] = number
            levels[unlike] = found
        counts = np.zeros(len(levels), np.float32)
        alike = np.flatnonzero(is_present & (levels <= len(role.levels)))
        counts[alike] = values.counts(np.concatenate([left[alike], right[alike]])).reshape(2, -1).max(axis=0)
        return levels, counts

    def _try_crosswise(self, places: list[int], left: Ints, right: Ints, found: Comparison) -> None:
        """Where one row has the two values the other way round, and nothing speaks against that."""
        codes, rows = self.codes[places[0]], len(self._sources)

        def are_same(one: Ints, other: Ints) -> Bools:
            same: Bools = (codes[one] == codes[other]) & (codes[one] >= 0)
            return same

        is_crossed = are_same(left, right + rows) | are_same(left + rows, right)
        crossed = np.flatnonzero(is_crossed & (found.levels[places] != 0).all(axis=0))
        tried = [self._compare(place, left[crossed], right[crossed] + rows) for place in places]
        fits = np.logical_and.reduce(
            [
                levels <= len(ROLES[self._fields[place].role].levels)
                for place, (levels, _) in zip(places, tried, strict=True)
            ]
        )
        for place, (levels, counts) in zip(places, tried, strict=True):
            found.levels[place, crossed[fits]], found.counts[place, crossed[fits]] = levels[fits], counts[fits]
        found.swaps[crossed[fits]] += 1
