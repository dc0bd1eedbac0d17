"""Why two rows match or do not, field by field. The field names are the keys of the JSON."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import SupportsFloat

import numpy as np
import pyarrow as pa

from assay.matching.comparing import MISSING, Comparison
from assay.matching.model import Field
from assay.matching.roles import ROLES
from assay.matching.scoring import Scorer, probability, states_of
from assay.values.buffers import Ints

_NOTICEABLE = 0.05
_STATES = {"agreeing": "agrees", "alike": "is alike", "different": "differs"}


@dataclass(frozen=True)
class FieldEvidence:
    field: str
    left: str | None
    right: str | None
    level: str
    """One of the role's, or `missing`."""
    weight: float
    usual_weight: float
    """The model's for that level."""
    reasons: list[str]
    """Why the weight is not the usual one. They quote no value."""


@dataclass(frozen=True)
class Adjustment:
    reason: str
    weight: float


@dataclass(frozen=True)
class Evidence:
    """Weights are in bits."""

    fields: list[FieldEvidence]
    prior: float
    """The odds that any two rows match."""
    adjustments: list[Adjustment]
    total: float
    """Of the prior, the fields and the adjustments."""
    rule: str | None
    """The hard rule that overrules the total, if one does."""
    probability: float


def explain(
    scorer: Scorer, records: pa.RecordBatch, left: Ints, right: Ints, value_of: Callable[[Field, int], str | None]
) -> list[Evidence]:
    """For pairs of records, named by their places. `value_of` gives what to show of a field, for such a place."""
    comparison = scorer.comparer(records).compare(left, right)
    weights, priors = scorer.weights(comparison), scorer.priors(comparison)
    totals = scorer.against_relatives(weights.sum(axis=0) + priors, comparison)
    # What each cause did is the difference that leaving it out makes.
    if_rare = scorer.weights(replace(comparison, counts=0 * comparison.counts, name_counts=0 * comparison.name_counts))
    if_rare_name = scorer.weights(replace(comparison, name_counts=0 * comparison.name_counts))
    if_straight = scorer.priors(replace(comparison, swaps=np.zeros_like(comparison.swaps)))
    chances, states = probability(scorer.odds(comparison)), states_of(scorer.model.fields, comparison.levels)

    def fields(pair: int) -> Iterator[FieldEvidence]:
        for place, field in enumerate(scorer.model.fields):
            number, weight = comparison.levels[place, pair], weights[place, pair]
            role = ROLES[field.role]
            level = "missing" if number == MISSING else role.names[number]
            usual, reasons = role.weight_of(level, field.weights), []
            if abs(if_rare[place, pair] - usual) > _NOTICEABLE:
                holding = [each for each in field.overlaps if states[each.when, each.is_][pair]]
                counting = {each.is_ == "different": each for each in reversed(holding)}.values()
                reasons += [f"{each.when} {_STATES[each.is_]}" for each in counting if role.weight_of(level, each.add)]
            if if_rare[place, pair] - weight > _NOTICEABLE:
                is_by_name = if_rare_name[place, pair] - weight > _NOTICEABLE
                reasons.append("the full name is common" if is_by_name else "the value is common")
            values = value_of(field, int(left[pair])), value_of(field, int(right[pair]))
            yield FieldEvidence(field.name, *values, level, _bits(weight), _bits(usual), reasons)

    def adjustments(pair: int) -> list[Adjustment]:
        found = {
            "both rows are from one source": if_straight[pair] - scorer.prior,
            "two values have changed places": priors[pair] - if_straight[pair],
            "they may be relatives": totals[pair] - weights[:, pair].sum() - priors[pair],
        }
        return [Adjustment(reason, _bits(weight)) for reason, weight in found.items() if _bits(weight)]

    return [
        Evidence(
            list(fields(pair)),
            _bits(scorer.prior),
            adjustments(pair),
            _bits(totals[pair]),
            _rule(scorer, comparison, pair),
            round(float(chances[pair]), 6),
        )
        for pair in range(len(left))
    ]


def typical_weights(scorer: Scorer, records: pa.RecordBatch) -> list[float]:
    """For each field by itself, the median weight of sharing one of these records' values."""
    places = np.arange(len(records))
    alike, typical = scorer.comparer(records).compare(places, places), []
    for place, levels in enumerate(alike.levels):
        alone = np.full_like(alike.levels, MISSING)
        alone[place] = levels
        weights = scorer.weights(replace(alike, levels=alone))[place, levels != MISSING]
        typical.append(_bits(np.median(weights)) if len(weights) else 0)
    return typical


def _rule(scorer: Scorer, comparison: Comparison, pair: int) -> str | None:
    rules, levels = scorer.model.rules, comparison.levels[:, pair]
    for name in rules.never_merge_if_different:
        if (levels[scorer.places([name])] > 0).all():
            return f"never merge if {name} differs"
    for names in rules.always_merge_if_same:
        if (levels[scorer.places(names)] == 0).all():
            return f"always merge on the same {' and '.join(names)}"
    return "never merge two generations, such as Sr and Jr" if comparison.are_two_generations[pair] else None


def _bits(weight: SupportsFloat) -> float:
    return round(float(weight), 2) + 0.0  # with no minus before a zero
