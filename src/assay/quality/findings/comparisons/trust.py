"""Which dependency may accuse a column's cells, and which others may clear them."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from assay.relations.dependencies import Dependency

STRONG = 0.6
"""A weaker dependency would accuse so much of its column that it describes a habit, and no rule."""
TELLING_CHANCE = 0.1
"""Rows that often agree on one of many values describe one thing, which has a value even where they differ on it.

So a weaker dependency still speaks against empty cells, if no value of its column has this share.
"""
_FEWEST_GROUPS = 5
"""With fewer, errors cannot be told from exceptions by how they spread."""
_RESTATING = 0.95
"""Two columns that settle each other this well say the same thing twice, however few their values."""
_WITNESS_MARGIN = 0.1
"""A determinant that is weaker than the best by more than this cannot overrule it."""


@dataclass(frozen=True)
class Case:
    accuser: Dependency
    """The column's best determinant. Letting every dependency vote would flood the result."""
    witness: Dependency | None
    """The next best, which speaks for a cell that it agrees with."""
    sibling: Dependency | None
    """Another column that the accuser settles. Where a row dissents there too, the determinant is at fault."""
    reverse_strength: float
    """How well the column settles its accuser in turn."""
    about: Literal["values", "empty cells", "both"] = "both"
    """Which of the column's cells it may accuse."""

    @property
    def is_of_twins(self) -> bool:
        """Whether the two columns restate each other in a few values, as a flag and its twin do."""
        return self.accuser.groups < _FEWEST_GROUPS


def cases(dependencies: Sequence[Dependency], patchy: Collection[str]) -> list[Case]:
    """Gives a case for each column that has a determinant. `patchy` names the columns with many empty cells.

    Cells go missing together, so a patchy determinant is silent just where it is needed. It then leaves the empty cells
    to the best determinant that is filled.
    """
    strengths = {(each.determinant, each.dependent): each.strength for each in dependencies}

    def reverse_strength(dependency: Dependency) -> float:
        return strengths.get((dependency.dependent, dependency.determinant), 0.0)

    ranked = sorted(dependencies, key=_merit, reverse=True)
    into, out_of = defaultdict(list), defaultdict(list)
    for each in ranked:
        is_restating = min(each.strength, reverse_strength(each)) >= _RESTATING
        if is_restating or (each.strength >= STRONG and each.groups >= _FEWEST_GROUPS):
            into[each.dependent].append(each)
            out_of[each.determinant].append(each)
    found = {}
    for name, (best, *others) in into.items():
        witness = next((each for each in others if each.strength >= best.strength - _WITNESS_MARGIN), None)
        siblings = (each for each in out_of[best.determinant] if each is not best)
        sibling = max(siblings, key=lambda each: each.strength - each.chance, default=None)
        found[name] = Case(best, witness, sibling, reverse_strength(best))
    telling = [each for each in ranked if each.groups >= _FEWEST_GROUPS and each.chance < TELLING_CHANCE]
    stand_ins: dict[str, Case] = {}
    for each in telling:
        name, case = each.dependent, Case(each, None, None, reverse_strength(each))
        first = found.setdefault(name, case)
        if name in patchy and first.accuser.determinant in patchy and each.determinant not in patchy:
            found[name] = replace(first, about="values")
            stand_ins.setdefault(name, replace(case, about="empty cells"))
    return [*found.values(), *stand_ins.values()]


def _merit(dependency: Dependency) -> float:
    """Gives its strength, less a margin for what few rows cannot prove."""
    return dependency.strength - 1 / math.sqrt(dependency.confirmations)
