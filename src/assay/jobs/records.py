"""Counts the rows that a run read, rejected and could not parse. A row that several branches reject counts once."""

import collections
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from assay.engine import Table
from assay.jobs.flow import Flow
from assay.runs import Records
from assay.sources.model import Described


@dataclass
class Rejections:
    rows: Flow
    """The rows that one step rejects, as a filter of all the rows that it judged."""
    count: Callable[[], int]
    """Returns how many there are so far."""


@dataclass
class Tally:
    """Collects the sources and the rejecting steps of a job while it is planned."""

    sources: dict[Flow, Callable[[], Described]] = field(default_factory=dict)
    """For each read step's flow, a function that describes what it has read so far."""
    rejections: list[Rejections] = field(default_factory=list)

    def prepare(self) -> None:
        """Has rows stored wherever they will be needed to trace two branches' rejected rows back to their fork."""
        for steps in self._by_start():
            for flow in itertools.chain.from_iterable(_ways_to_fork(steps)):
                flow.inputs[0].demand()

    def records(self) -> Records:
        read = sum(describe().rows for rows, describe in self.sources.items() if rows.is_carried)
        failed = sum(map(_rejected_by_any, self._by_start()))
        malformed = sum(describe().malformed.count for describe in self.sources.values())
        return Records(read - min(failed, read), failed, malformed)

    def _by_start(self) -> list[list[Rejections]]:
        """Groups the rejecting steps by the flow at which their rows start. Only steps of one group can share a row."""
        steps = collections.defaultdict(list)
        for step in self.rejections:
            judged = step.rows.inputs[0]
            if step.rows.readers and judged.is_carried and not judged.was_rejected:
                steps[_way_back(step.rows)[-1]].append(step)
        return list(steps.values())


def _way_back(flow: Flow) -> list[Flow]:
    """Lists a flow and its inputs, back to the source or to the last step that made new rows, such as a join."""
    way = [flow]
    while way[-1].input_rows or way[-1].keeps_rows():
        way.append(way[-1].inputs[0])
    return way


def _ways_to_fork(steps: list[Rejections]) -> list[list[Flow]]:
    """Lists, for each step, the flows that drop or reorder its rows after the branches part.

    The list is empty if the steps lie on one branch, where a row that one rejects never reaches the next.
    """
    ways = [_way_back(step.rows) for step in steps]
    longest = set(max(ways, key=len, default=()))
    if all(step.rows.inputs[0] in longest for step in steps):
        return []
    shared = longest.intersection(*ways)
    return [[flow for flow in way if flow not in shared and not flow.keeps_rows()] for way in ways]


def _rejected_by_any(steps: list[Rejections]) -> int:
    steps = [step for step in steps if step.count()]
    if not (ways := _ways_to_fork(steps)):
        return sum(step.count() for step in steps)
    engine = steps[0].rows.engine
    rows = engine.chain(list(map(_traced, ways)))
    counts = engine.query("SELECT count(DISTINCT row) FROM t", {"t": ["row"]}, t=rows)
    return sum(counts.to_arrow()[0].to_pylist())


def _traced(way: list[Flow]) -> Table:
    """Returns, for each row of the way's first flow, the number that it had at the fork."""
    rows, *earlier = (flow.input_rows() for flow in way if flow.input_rows)
    for numbers in earlier:
        rows = way[0].engine.rows_at(numbers, rows)
    return rows
