"""From likeness to evidence: Fellegi and Sunter's weights, less what one field has already said of another."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.matching.buckets import BucketKeys
from assay.matching.comparing import MISSING, Comparer, Comparison, Levels
from assay.matching.frequencies import Frequencies
from assay.matching.model import Field, Model, person_name_fields
from assay.matching.records import FULL_NAME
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
_MANY_NAMESAKES, _USUAL_ENTITIES = 12, 5
"""A full name is very common if the sample has this many more rows of it than that many usual entities have."""
_CATEGORY_ROLES = ("text", "gender", "generation")
Weights = NDArray[np.float32]
Pool = Callable[[Weights, Bools], Weights | Floats]
"""Turns the weights of pairs of rows, and which of them count, into the weights of pairs of clusters."""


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
    def usual_rows(self) -> float:
        """How many rows there would be if each crowd had only a few."""
        return self.rows - self.frequencies.surplus

    @property
    def prior(self) -> float:
        share = min(self.model.duplicates_per_row / max(self.usual_rows, _FEWEST_ROWS), 0.25)
        return math.log2(share / (1 - share))

    @property
    def bar(self) -> float:
        """The odds from which rows merge."""
        return math.log2(self.model.threshold / (1 - self.model.threshold))

    def comparer(self, records: pa.RecordBatch) -> Comparer:
        return Comparer(records, self.model, self.frequencies)

    def keys(self, records: pa.RecordBatch) -> list[Hashes]:
        """For each of the model's `all_buckets`, each record's key, or zero."""
        keys = BucketKeys({field.name: records[field.name] for field in self.model.fields}, self.frequencies)
        return [keys.of(bucket) for bucket in self.model.all_buckets]

    def odds(self, comparison: Comparison) -> Floats:
        odds = self.weights(comparison).sum(axis=0, dtype=np.float64) + self.priors(comparison)
        overruled = [self.are_forbidden(comparison), self.are_forced(comparison), comparison.are_two_generations]
        return np.select(overruled, [-CERTAIN, CERTAIN, -CERTAIN], self.against_relatives(odds, comparison))

    def priors(self, comparison: Comparison) -> Floats:
        """All of the odds that no single field accounts for."""
        same_source = np.array([*(self.model.same_source.get(name, 0.0) for name in self.sources), 0.0])
        priors: Floats = self.prior + same_source[comparison.sources] - SWAP_COST * comparison.swaps
        return priors

    def weights(self, comparison: Comparison) -> Weights:
        """For each field and pair."""
        fields, weights = self.model.fields, np.empty(comparison.levels.shape, np.float32)
        states, namesakes = states_of(fields, comparison.levels), self._namesakes(comparison)
        for field, levels in zip(fields, comparison.levels[:, namesakes], strict=True):
            # Their typo in a street will count for nothing, so it must not lessen what their postcode says.
            states[field.name, "agreeing"][namesakes] = levels == 0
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
                * self.others(field.name, comparison.counts[place])
                / (field.chance or ROLES[field.role].chance)
            )
            np.minimum(weights[place], np.maximum(most, np.where(levels == 0, _LEAST_SAME, 0)), out=weights[place])
            weights[place] += added.get("different", 0)
            weights[place, states[field.name, "different"]] = weights[place, states[field.name, "different"]].clip(
                max=0
            )
        if self.model.namesakes:
            weights[:, namesakes] = self._equal_details_only(weights[:, namesakes], comparison.take(namesakes))
            self._discount_common_names(weights, comparison)
        return weights

    def _discount_common_names(self, weights: Weights, comparison: Comparison) -> None:
        """`Test` and `User` come together, so the two weigh no more than the rarity of the full name allows."""
        places = np.array(self.places([field.name for field in person_name_fields(self.model.fields)]), np.int64)
        namesakes = self.model.namesakes * self.others(FULL_NAME, comparison.name_counts)
        common = np.flatnonzero(namesakes)
        own = weights[np.ix_(places, common)]
        gains = own.clip(min=0)
        most, total = -np.log2(namesakes[common].clip(max=1)), gains.sum(axis=0)
        too_much = np.divide(total - most, total, out=np.zeros_like(total), where=total > most)
        weights[np.ix_(places, common)] = own - gains * too_much

    def _namesakes(self, comparison: Comparison) -> Ints:
        """The pairs in which a row has a very common full name."""
        return np.flatnonzero(
            comparison.name_counts > _MANY_NAMESAKES + _USUAL_ENTITIES * self.model.duplicates_per_row
        )

    def _equal_details_only(self, weights: Weights, namesakes: Comparison) -> Weights:
        """Many rows of one name are often made up, with one town and numbered emails.

        So nothing is gained from values that are merely alike, or from a category that most of those rows may share.
        """
        is_category = np.array([[field.role in _CATEGORY_ROLES] for field in self.model.fields])
        is_shared = is_category & (2 * namesakes.counts >= namesakes.name_counts)
        return np.where(is_shared | (namesakes.levels > 0), weights.clip(max=0), weights)

    def against_relatives(
        self, odds: Floats, comparison: Comparison, pool: Pool = lambda weights, _: weights
    ) -> Floats:
        """However unlike strangers two rows are, they may be relatives or twins. The lowest odds count."""
        fields = self.model.fields
        if any(field.among_relatives for field in fields):
            weights = _looked_up(fields, [field.among_relatives for field in fields], comparison.levels)
            total = pool(weights, comparison.levels != MISSING).sum(axis=0, dtype=np.float64)
            odds = np.minimum(odds, self.model.relatives_odds + total)
        if places := [place for place, field in enumerate(fields) if field.among_twins]:
            own = [fields[place] for place in places]
            weights = _looked_up(own, [field.among_twins for field in own], comparison.levels[places])
            # A level with no weight, such as an initial, fits either twin. It must not outvote rows that differ.
            total = pool(weights, weights != 0).sum(axis=0, dtype=np.float64)
            odds = np.minimum(odds, self.model.twins_odds + total)
        return odds

    def others(self, field: str, counts: Weights) -> Weights:
        """The share of rows that have a value with this count, beyond those of one usual entity."""
        own = np.float32((2 + self.model.duplicates_per_row) * self.frequencies.sampled)
        share: Weights = np.maximum(counts - own, 0) / np.float32(max(self.frequencies.rows(field), _FEWEST_ROWS))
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
    role = ROLES[field.role]
    return np.array([*(role.weight_of(name, weights) for name in role.names), 0], np.float32)


def _looked_up(fields: Sequence[Field], weights: Sequence[Mapping[str, float]], levels: Levels) -> Weights:
    """For each field and pair, the weight of its level."""
    return np.array([_table(field, own)[its] for field, own, its in zip(fields, weights, levels, strict=True)])
