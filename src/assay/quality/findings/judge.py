"""The fitted model, which turns evidence into a confidence. `benchmarks/fit.py` makes its files."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assay.values.buffers import Floats, Ints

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
    worth: NDArray[np.float32]
    """What a leaf adds to the logarithm of the odds, and for another node the mean of that over its cases."""

    def confidence(self, cases: NDArray[np.float32]) -> Floats:
        """Returns the chance that each case is wrong. It is rounded, so that all machines give the same."""
        odds = [self._worth_at(self._path(part)[-1]).sum(axis=1) for part in _in_parts(cases)]
        chances: Floats = 1 / (1 + np.exp(-np.concatenate(odds)))
        return chances.round(2)

    def blame(self, cases: NDArray[np.float32]) -> Floats:
        """Returns how much each figure raises the odds of each case: the sum of the steps that it decides."""
        return np.concatenate([self._blame(part) for part in _in_parts(cases)])

    def _blame(self, cases: NDArray[np.float32]) -> Floats:
        blame, case_starts = np.zeros(cases.size), np.arange(len(cases))[:, None] * cases.shape[1]
        for node, child in itertools.pairwise(self._path(cases)):
            figures = case_starts + self.asked[np.arange(len(self.asked)), node]
            blame += np.bincount(figures.ravel(), (self._worth_at(child) - self._worth_at(node)).ravel(), cases.size)
        return blame.reshape(cases.shape)

    def _path(self, cases: NDArray[np.float32]) -> list[Ints]:
        """Returns for each depth the node that each case reaches in each tree."""
        trees, width = self.asked.shape
        tree_starts, case_starts = np.arange(trees) * width, np.arange(len(cases))[:, None] * cases.shape[1]
        path = [np.ones((len(cases), trees), np.int64)]
        for _ in range(width.bit_length() - 1):
            places = path[-1] + tree_starts
            path.append(2 * path[-1] + (cases.take(case_starts + self.asked.take(places)) > self.bars.take(places)))
        return path

    def _worth_at(self, nodes: Ints) -> Floats:
        trees, width = self.worth.shape
        worth: Floats = self.worth.take(nodes + np.arange(trees) * width).astype(float)
        return worth


def _in_parts(cases: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    return np.split(cases, range(_CASES_AT_ONCE, len(cases), _CASES_AT_ONCE))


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


def blame(question: Question, figures: Figures) -> dict[str, Floats]:
    """Returns for each figure that the model knows how much it speaks against each case."""
    names = trees(question).names.tolist()
    cases = tabulated(figures, names, max(map(np.size, figures.values())))
    return dict(zip(names, trees(question).blame(cases).T, strict=True))
