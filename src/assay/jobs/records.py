"""Counts the rows of a run."""

import collections
import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow.compute as pc

from assay.engine.zipped import Mapped, Zipped
from assay.jobs.flow import Flow
from assay.runs import Records
from assay.sources.model import Described


@dataclass
class Rejections:
    """Those of one step."""

    judged: Flow
    """All its rows. The last column has the reason for each that it rejects."""
    outlet: Flow
    counts: list[int] = field(default_factory=list)


@dataclass
class Tally:
    sources: dict[Flow, Callable[[], Described]] = field(default_factory=dict)
    """For each read step, what it has read so far."""
    rejections: list[Rejections] = field(default_factory=list)

    def prepare(self) -> None:
        """Steps that judge the same rows keep their verdicts, to be compared."""
        for steps in self._by_rows():
            for step in steps if len(steps) > 1 else ():
                step.judged.demand()

    def records(self) -> Records:
        read = sum(describe().rows for rows, describe in self.sources.items() if rows.is_carried)
        failed = sum(map(_rejected_by_any, self._by_rows()))
        malformed = sum(describe().malformed.count for describe in self.sources.values())
        return Records(read - min(failed, read), failed, malformed)

    def _by_rows(self) -> list[list[Rejections]]:
        steps = collections.defaultdict(list)
        for step in self.rejections:
            if step.outlet.readers and step.judged.is_carried and not step.judged.was_rejected:
                steps[step.judged.first_with_these_rows()].append(step)
        return list(steps.values())


def _rejected_by_any(steps: list[Rejections]) -> int:
    tables = [step.judged.table for step in steps if step.counts]
    if len(tables) < 2:
        return sum(sum(step.counts) for step in steps)
    verdicts = [
        Mapped(table, table.names[-1], table.schema[-1].with_name(str(at)), lambda reasons: reasons)
        for at, table in enumerate(stored() for stored in tables)
    ]
    batches = Zipped(verdicts, verdicts[0].rows).batches()
    return sum(len(batch) - functools.reduce(pc.coalesce, batch.columns[1:]).null_count for batch in batches)
