"""From likeness to evidence: Fellegi and Sunter's weights, less what one field has already said of another."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.matching.buckets import Keys
from assay.matching.comparing import MISSING, Comparer, Comparison, Levels
from assay.matching.frequencies import Frequencies
from assay.matching.model import Field, Model
from assay.matching.roles import ROLES
from assay.values.buffers import Bools, Floats, Hashes, Ints

SWAP_COST = 2.0
"""Bits, for two values that have changed places."""
CERTAIN = 10_000.0
"""The log odds that a rule or a steward gives."""
_LEAST_SAME = -2
"""Sharing a common value can speak against a match, as where it names the list that both rows came from."""
_FEWEST_ROWS = 100
"""The odds in a handful of rows are no better than in this many, since it may be a handful of strangers."""
Weights = NDArray[np.float32]


@dataclass(frozen=True)
class Scorer:
    """A model, set to work on some rows. Odds are logarithms to base 2."""

    model: Model
    frequencies: Frequencies
    rows: int
    """How many rows there are to match."""
    sources: Sequence[str] = ()
    """The names of their tables."""

    @property
    def prior(self) -> float:
        share = min(self.model.duplicates_per_row / max(self.rows, _FEWEST_ROWS), 0.25)
        return math.log2(share / (1 - share))

    @property
    def bar(self) -> float:
        """The odds from which rows merge."""
        return math.log2(self.model.threshold / (1 - self.model.threshold))

    def comparer(self, records: pa.RecordBatch) -> Comparer:
        """A rule is about a field's own value, so its field is not tried crosswise."""
        rules = self.model.rules
        ruled = {*rules.never_merge_if_different, *(name for names in rules.always_merge_if_same for name in names)}
        fields = [
            field.model_copy(update={"swaps_with": None}) if ruled & {field.name, field.swaps_with} else field
            for field in self.model.fields
        ]
        return Comparer(records, fields, self.frequencies)

    def keys(self, records: pa.RecordBatch) -> list[Hashes]:
        """For each of the model's `all_buckets`, each record's key, or zero."""
        keys = Keys({field.name: records[field.name] for field in self.model.fields}, self.frequencies)
        return [keys.of(bucket) for bucket in self.model.all_buckets]

    def odds(self, comparison: Comparison) -> Floats:
        odds = self.weights(comparison).sum(axis=0, dtype=np.float64) + self.priors(comparison)
        odds = self.against_relatives(odds, self.weights_among_relatives(comparison))
        return np.where(self.are_forbidden(comparison), -CERTAIN, np.where(self.are_forced(comparison), CERTAIN, odds))

    def priors(self, comparison: Comparison) -> Floats:
        """All of the odds that no single field accounts for."""
        same_source = np.array([*(self.model.same_source.get(name, 0.0) for name in self.sources), 0.0])
        priors: Floats = self.prior + same_source[comparison.sources] - SWAP_COST * comparison.swaps
        return priors

    def weights(self, comparison: Comparison) -> Weights:
        """For each field and pair."""
        fields, weights = self.model.fields, np.empty(comparison.levels.shape, np.float32)
        states = states_of(fields, comparison.levels)
        for place, field in enumerate(fields):
            levels, table = comparison.levels[place], _table(field, field.weights)
            added = {}
            for state in ("agreeing", "different"):
                overlaps = [each for each in field.overlaps if (each.is_ == "different") == (state == "different")]
                if overlaps:
                    tables = np.stack([_table(field, add) for add in ({}, *(each.add for each in overlaps))])
                    added[state] = tables[first_true([states[each.when, each.is_] for each in overlaps]), levels]
            weights[place] = table[levels] + added.get("agreeing", 0)
            # No likeness says more than sharing the commoner value would.
            most = table[0] - np.log2(
                1
                + field.strangers
                * self.others(field, comparison.counts[place])
                / (field.chance or ROLES[field.role].chance)
            )
            np.minimum(weights[place], np.maximum(most, np.where(levels == 0, _LEAST_SAME, 0)), out=weights[place])
            weights[place] += added.get("different", 0)
            weights[place, states[field.name, "different"]] = weights[place, states[field.name, "different"]].clip(
                max=0
            )
        return weights

    def weights_among_relatives(self, comparison: Comparison) -> Weights:
        pairs = zip(self.model.fields, comparison.levels, strict=True)
        return np.array([_table(field, field.among_relatives)[levels] for field, levels in pairs])

    def against_relatives(self, odds: Floats, weights: Weights | Floats) -> Floats:
        """However unlike strangers two rows are, they may be relatives."""
        if not any(field.among_relatives for field in self.model.fields):
            return odds
        lower: Floats = np.minimum(odds, self.model.relatives_odds + weights.sum(axis=0, dtype=np.float64))
        return lower

    def others(self, field: Field, counts: Weights) -> Weights:
        """The share of rows that have a value with this count, beyond those of one usual entity."""
        own = np.float32((2 + self.model.duplicates_per_row) * self.frequencies.sampled)
        share: Weights = np.maximum(counts - own, 0) / np.float32(max(self.frequencies.rows(field.name), _FEWEST_ROWS))
        return share

    def are_forbidden(self, comparison: Comparison) -> Bools:
        return np.asarray((comparison.levels[self.places(self.model.rules.never_merge_if_different)] > 0).any(axis=0))

    def are_forced(self, comparison: Comparison) -> Bools:
        forced = np.zeros(len(comparison.swaps), bool)
        for names in self.model.rules.always_merge_if_same:
            forced |= (comparison.levels[self.places(names)] == 0).all(axis=0)
        return forced

    def places(self, names: Sequence[str]) -> list[int]:
        return [place for place, field in enumerate(self.model.fields) if field.name in names]


def probability(odds: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp2(-np.clip(odds, -200, 200)))
    return chance


def states_of(fields: Sequence[Field], levels: Levels) -> dict[tuple[str, str], Bools]:
    """For each field, the pairs in which it is `agreeing`, only `alike`, or `different`."""
    states = {}
    for field, own in zip(fields, levels, strict=True):
        states[field.name, "agreeing"] = agrees = np.array([*ROLES[field.role].agreeing, False])[own]
        states[field.name, "different"] = differs = own > len(ROLES[field.role].levels)
        states[field.name, "alike"] = ~agrees & ~differs & (own != MISSING)
    return states


def first_true(conditions: Sequence[Bools]) -> Ints:
    """The number of the first that holds, from 1. Zero where none does."""
    first = np.zeros(len(conditions[0]), np.int64)
    for number, holds in reversed(list(enumerate(conditions, 1))):
        first[holds] = number
    return first


def _table(field: Field, weights: Mapping[str, float]) -> Weights:
    """By level. The last entry is for `MISSING`."""
    return np.array([*(weights.get(name, 0) for name in ROLES[field.role].names), 0], np.float32)
