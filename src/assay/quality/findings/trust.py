"""Which dependency may accuse a column's cells, and which others may clear them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from assay.profiling.column import ColumnStudy
from assay.relations.dependencies import Dependency

STRONG = 0.7
_NEARLY_EXACT = 0.95
_FEWEST_DISPUTED = 3
_FEWEST_GROUPS = 5
"""With fewer, errors cannot be told from exceptions by how they spread."""


@dataclass(frozen=True)
class Case:
    accuser: Dependency
    """The column's best determinant. Letting every dependency vote would flood the result."""
    witness: Dependency | None = None
    """The next best, which clears a cell that it agrees with."""
    sibling: Dependency | None = None
    """Another column that the accuser settles. Where a row dissents there too, the determinant is at fault."""
    is_of_reports: bool = False
    """The rows of a group are reports of one thing, so a simple majority decides."""


def cases(dependencies: Sequence[Dependency], studies: Sequence[ColumnStudy]) -> dict[str, Case]:
    """By the name of the dependent."""
    into, out_of = defaultdict(list), defaultdict(list)
    for each in sorted(dependencies, key=_merit, reverse=True):
        if each.strength >= STRONG and each.groups >= _FEWEST_GROUPS:
            into[each.dependent].append(each)
            out_of[each.determinant].append(each)
    found = {}
    for name, (best, *others) in into.items():
        witness = next((each for each in others if each.strength >= best.strength - 0.1), None)
        siblings = (each for each in out_of[best.determinant] if each is not best)
        found[name] = Case(best, witness, min(siblings, key=lambda each: each.chance - each.strength, default=None))
    for each in _disputed(dependencies, studies):
        found.pop(each.determinant, None)
        found[each.dependent] = Case(each, is_of_reports=True)
    return found


def _merit(dependency: Dependency) -> float:
    """Its strength, less a margin for what few rows cannot prove."""
    return dependency.strength - 1 / math.sqrt(dependency.confirmations)


def _disputed(dependencies: Sequence[Dependency], studies: Sequence[ColumnStudy]) -> Iterator[Dependency]:
    """Finds an identifier whose many rows agree, far beyond chance, on several facts that nothing else explains.

    Such a table gathers reports of the same things from sources that disagree.
    """
    identifiers = {
        study.profile.name
        for study in studies
        if study.typing.type in ("text", "integer") and 20 * study.profile.missing <= study.counted.rows
    }
    explained = {each.dependent for each in dependencies if each.strength >= _NEARLY_EXACT}
    facts = defaultdict(list)
    for each in dependencies:
        is_telling = each.chance < 0.1 and each.confirmations > 5 * each.groups
        if is_telling and each.determinant in identifiers and each.dependent not in explained:
            facts[each.determinant].append(each)
    most = max(facts.values(), key=lambda found: sum(each.strength * each.confirmations for each in found), default=[])
    return iter(most if len(most) >= _FEWEST_DISPUTED else ())
