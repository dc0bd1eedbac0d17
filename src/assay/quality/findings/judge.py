"""The fitted model, which turns evidence into a confidence. `benchmarks/fit.py` makes its files."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assay.values.buffers import Floats

Figures = Mapping[str, ArrayLike]
"""Measurements by name. Each has a number for every case, or one number for all."""
Question = Literal["values", "dissent"]

LIKELY = 0.5
"""A cell is flagged if it is more likely wrong than right."""
FOLDER = Path(__file__).with_name("fitted")
_ABSENT = -1.0
_CASES_AT_ONCE = 256
"""With this many, the arrays of all trees stay in the processor's cache."""


@dataclass(frozen=True)
class Trees:
    """Boosted decision trees of one depth. A row of each array is a tree, whose node n has the children 2n and 2n+1."""

    names: NDArray[np.str_]
    asked: NDArray[np.uint8]
    """For each node, the position in `names` of the figure that it asks about. The root is node 1."""
    bars: NDArray[np.float32]
    """A case whose figure is above a node's bar goes to its second child."""
    leaves: NDArray[np.float32]
    """What each leaf adds to the logarithm of the odds."""

    def confidence(self, cases: NDArray[np.float32]) -> Floats:
        """Returns the chance that each case is wrong. It is rounded, so that all machines give the same."""
        odds = [self._log_odds(cases[at : at + _CASES_AT_ONCE]) for at in range(0, len(cases), _CASES_AT_ONCE)]
        chances: Floats = 1 / (1 + np.exp(-np.concatenate([np.zeros(0), *odds])))
        return chances.round(2)

    def _log_odds(self, cases: NDArray[np.float32]) -> Floats:
        trees, width = self.leaves.shape
        tree_starts, case_starts = np.arange(trees) * width, np.arange(len(cases))[:, None] * cases.shape[1]
        nodes = np.ones((len(cases), trees), np.intp)
        for _ in range(width.bit_length() - 1):
            places = nodes + tree_starts
            nodes = 2 * nodes + (cases.take(case_starts + self.asked.take(places)) > self.bars.take(places))
        summed: Floats = self.leaves.take(nodes - width + tree_starts).sum(axis=1, dtype=float)
        return summed


@functools.cache
def trees(question: Question) -> Trees:
    with np.load(FOLDER / f"{question}.npz") as arrays:
        return Trees(**arrays)


def tabulated(figures: Figures, names: Sequence[str], cases: int) -> NDArray[np.float32]:
    """Returns a row for each case, and a column for each name."""
    table, largest = np.empty((cases, len(names)), np.float32), np.finfo(np.float32).max
    for position, name in enumerate(names):
        table[:, position] = np.minimum(figures.get(name, _ABSENT), largest)
    return table


def confidence(question: Question, figures: Figures) -> Floats:
    fitted = trees(question)
    return fitted.confidence(tabulated(figures, fitted.names.tolist(), max(map(np.size, figures.values()))))
