"""Every cell value that a check or a fix reports passes through here."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.profiling.column import ColumnStudy
from assay.quality.model import Drift, Example, Finding, MetricResult, RuleResult
from assay.values.buffers import trim
from assay.values.credentials import holding_secrets
from assay.values.masking import Mask

ROWS_FOR_MASKS = 2_000
"""A check of rules alone profiles only this many rows, to learn which columns it must mask."""
_COUNTS = ("count", "count_if", "countif", "approx_count_distinct")
_SHORTEST_MASKED_METRIC = 8
"""A shorter value, such as an average length, is no card number, account or national id."""


@dataclass(frozen=True)
class Showing:
    """Masks the values of one table, or leaves them out. `values` and `sensitive` say what the user allows."""

    studies: Mapping[str, ColumnStudy]
    masks: Mapping[str, tuple[frozenset[str], Mask]]
    """For each column, its placeholders, and the mask of its other values."""
    values: bool
    sensitive: bool

    @classmethod
    def of(cls, studies: Iterable[ColumnStudy], *, values: bool, sensitive: bool) -> "Showing":
        named = {study.profile.name: study for study in studies}
        return cls(
            named, {name: (each.typing.placeholders, each.mask) for name, each in named.items()}, values, sensitive
        )

    def __getstate__(self) -> dict[str, object]:
        """Leaves the studies behind when it is pickled for a cluster."""
        return {**vars(self), "studies": {}}

    def at_least(self, least: Mapping[str, Mask]) -> "Showing":
        """Raises the masks of some columns to these."""
        masks = {name: (harmless, max(mask, least.get(name, mask))) for name, (harmless, mask) in self.masks.items()}
        return replace(self, masks=masks)

    def text(self, column: str | None, text: str | None) -> str | None:
        if text is None or not self.values:
            return None
        harmless, mask = self._mask(column)
        return text if text.strip() in harmless else mask(text)

    def masked(self, column: str | None, texts: pa.Array) -> pa.Array:
        """Masks many cells of one column. They are given even where reports leave values out."""
        harmless, mask = self._mask(column)
        if not harmless:
            return mask.cells(texts)
        return pc.if_else(pc.is_in(trim(texts), pa.array(harmless, pa.string())), texts, mask.cells(texts))

    def cells(self, columns: pa.Array, texts: pa.Array) -> pa.Array:
        """Does what `text` does for many cells, each of the column that is named beside it."""
        if not self.values:
            return pa.nulls(len(texts), pa.string())
        if self.sensitive:
            return texts
        for column in columns.unique().to_pylist():
            own = columns.is_null() if column is None else pc.equal(columns, column).fill_null(False)
            texts = pc.replace_with_mask(texts, own, self.masked(column, texts.filter(own)))
        return texts

    def _mask(self, column: str | None) -> tuple[frozenset[str], Mask]:
        """Gives the values that need no mask, and the mask of the others. A password may look like a placeholder."""
        if self.sensitive:
            return frozenset(), Mask.NOTHING
        placeholders, mask = self.masks.get(column or "", (frozenset(), Mask.FOUND))
        return frozenset() if mask.is_secret else placeholders, mask

    def examples(self, column: str | None, examples: Iterable[Example]) -> list[Example]:
        return [
            Example(each.row, self.text(column, each.value), self.text(column, each.suggestion)) for each in examples
        ]

    def finding(self, finding: Finding) -> Finding:
        return replace(finding, examples=self.examples(finding.column, finding.examples))

    def drift(self, drift: Drift) -> Drift:
        """A drift names its column as the baseline does, perhaps in another letter case."""
        column = next((name for name in self.masks if name.casefold() == (drift.column or "").casefold()), None)
        return replace(drift, values=[shown for text in drift.values if (shown := self.text(column, text))])

    def metric(self, metric: MetricResult) -> MetricResult:
        return replace(metric, value=self._aggregate(metric.expression, metric.value))

    def rule(self, rule: RuleResult) -> RuleResult:
        return replace(rule, figures={sql: self._aggregate(sql, value) for sql, value in rule.figures.items()})

    def _aggregate(self, sql: str, value: float | str | None) -> float | str | None:
        """Masks an aggregate's value, since any but a count may be some cell's value."""
        if value is None or re.fullmatch(r"(?i)count\([^()]*\)(, where .*)?", sql.strip()):
            return value
        if not self.values:
            return None
        if self.sensitive:
            return value
        text = value if isinstance(value, str) else f"{value:.0f}"
        revealed = _revealed_columns(sql)
        studies = [study for name, study in self.studies.items() if name.casefold() in revealed]
        mask = max([Mask.FOUND, *(study.mask for study in studies)])
        if mask is Mask.ALL_BUT_END and len(text) < _SHORTEST_MASKED_METRIC:
            mask = Mask.FOUND
        # A function may have cut a password out of the URL that gave it away.
        if isinstance(value, str) and any(holding_secrets(study.sample.text).any() for study in studies):
            mask = Mask.WHOLE
        return value if (hidden := mask(text)) == text else hidden


def _revealed_columns(expression: str) -> set[str]:
    """Names, in lower case, the columns whose cells may show in a metric's value. Those it counts or tests do not."""
    from assay.engine.expressions import children, name_of, vet

    def revealed(node: dict[str, Any]) -> Iterator[str]:
        if node["class"] in ("COMPARISON", "BETWEEN") or node["type"] in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"):
            return
        if node["class"] == "FUNCTION" and name_of(node) in _COUNTS:
            return
        if "column" in node:
            yield node["column"].casefold()
        for child in children({key: part for key, part in node.items() if key != "filter"}):
            yield from revealed(child)

    # A metric's condition follows it after ", where", which a text in the expression may hold as well.
    for end in [*(found.start() for found in re.finditer(", where ", expression)), len(expression)]:
        with contextlib.suppress(AssayError):
            return set(revealed(vet(expression[:end]).copy_of_root()))
    return set(re.findall(r"\w+", expression.casefold()))
