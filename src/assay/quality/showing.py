"""Every cell value that a check or a fix reports passes through here."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from assay.profiling.column import ColumnStudy
from assay.quality.model import Drift, Example, Finding, MetricResult
from assay.values.masking import mask, mask_found


@dataclass(frozen=True)
class Showing:
    studies: Mapping[str, ColumnStudy]
    masks: Mapping[str, tuple[frozenset[str], Callable[[str], str]]]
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
        """A kernel leaves the studies behind."""
        return {**vars(self), "studies": {}}

    def text(self, column: str | None, text: str | None) -> str | None:
        if text is None or not self.values:
            return None
        if self.sensitive:
            return text
        placeholders, masked = self.masks.get(column or "", (frozenset(), mask_found))
        return text if text.strip() in placeholders else masked(text)

    def cells(self, columns: pa.Array, texts: pa.Array) -> pa.Array:
        if self.values and self.sensitive:
            return texts
        return pa.array(map(self.text, columns.to_pylist(), texts.to_pylist()), pa.string(), size=len(texts))

    def examples(self, column: str | None, examples: Iterable[Example]) -> list[Example]:
        return [
            Example(each.row, self.text(column, each.value), self.text(column, each.suggestion)) for each in examples
        ]

    def finding(self, finding: Finding) -> Finding:
        return replace(finding, examples=self.examples(finding.column, finding.examples))

    def drift(self, drift: Drift) -> Drift:
        return replace(drift, values=[shown for text in drift.values if (shown := self.text(drift.column, text))])

    def metric(self, metric: MetricResult) -> MetricResult:
        """Any aggregate but a count may be some cell's value."""
        if metric.value is None or re.fullmatch(r"(?i)count\([^()]*\)(, where .*)?", metric.expression.strip()):
            return metric
        if not self.values:
            return replace(metric, value=None)
        text = metric.value if isinstance(metric.value, str) else f"{metric.value:.0f}"
        names = [name for name, study in self.studies.items() if study.mask is mask]
        reads_sensitive = any(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", metric.expression) for name in names)
        hidden = mask(text) if reads_sensitive and len(text) > 7 else mask_found(text)
        return metric if self.sensitive or hidden == text else replace(metric, value=hidden)
