"""Computes the figures of a rule's result, tests benchmarks on them, and evaluates the formulas of metrics."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.language import Term
from assay.compat.information_analyzer.markup import number, one_of, required
from assay.errors import AssayError

FIGURES = ("percent_met", "percent_not_met", "nb_met", "nb_not_met", "nb_records")
_Operation = Callable[[Fraction, Fraction], Fraction]
_ARITHMETIC: dict[str, _Operation] = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_TESTS: dict[str, Callable[[Fraction, Fraction], bool]] = {
    "greater_than": operator.gt,
    "greater_or_equal": operator.ge,
    "less_than": operator.lt,
    "less_or_equal": operator.le,
}


@dataclass(frozen=True)
class Counts:
    records: int
    failed: int

    def figure(self, name: str) -> Fraction | None:
        """Returns one of `FIGURES`. A percentage of no records is None."""
        if name == "nb_records":
            return Fraction(self.records)
        count = self.failed if name.endswith("not_met") else self.records - self.failed
        if name.startswith("nb"):
            return Fraction(count)
        return Fraction(100 * count, self.records) if self.records else None


@dataclass(frozen=True)
class Benchmark:
    figure: str | None
    """The figure of a rule that is tested, or None if the value of a metric is."""
    operator: str
    limit: Decimal

    @classmethod
    def of(cls, node: Element) -> "Benchmark":
        figure = one_of(node, "metric", FIGURES) if node.tag == "ValidityBenchmark" else None
        limit = number(required(node, "value").removesuffix("%"), f"The value of {node.tag}")
        return cls(figure, one_of(node, "operator", tuple(_TESTS)), limit)

    def is_met(self, value: Fraction | None) -> bool:
        return value is not None and _TESTS[self.operator](value, Fraction(self.limit))


def rules_named(formula: Term) -> Iterator[str]:
    """Yields the rules that a metric's formula uses. It refuses anything but arithmetic on numbers and figures."""
    if formula.kind == "figure" and formula.text.lower() in FIGURES:
        yield formula.parts[0].text
    elif formula.kind in (*_ARITHMETIC, "negative", "number"):
        for part in formula.parts:
            yield from rules_named(part)
    else:
        raise AssayError(
            f"{formula.text or formula.kind!r} is not supported in a metric. It takes + - * /, numbers, and figures "
            f"such as Totals.percent_met or 'My rule'.nb_not_met. The figures are {', '.join(FIGURES)}."
        )


def value_of(formula: Term, counts: Mapping[str, Counts]) -> Fraction | None:
    """Evaluates a formula, given each rule's counts by its name in lower case. A division by zero gives None."""
    if formula.kind == "number":
        return Fraction(number(formula.text, "A metric"))
    if formula.kind == "figure":
        return counts[formula.parts[0].text.casefold()].figure(formula.text.lower())
    if formula.kind == "negative":
        value = value_of(formula.parts[0], counts)
        return None if value is None else -value
    left, right = (value_of(part, counts) for part in formula.parts)
    if left is None or right is None or (formula.kind == "/" and right == 0):
        return None
    return _ARITHMETIC[formula.kind](left, right)
