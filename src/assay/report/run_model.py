"""The result of a job's run, as its reports take it. The field names are the keys of its JSON."""

from dataclasses import dataclass

from assay.runs import Records, Status, StepResult
from assay.sources.model import Described


@dataclass(frozen=True)
class JobRun:
    engine: str
    created: str
    job: str
    status: Status
    """A failed run has written none of its data."""
    records: Records
    results: list[StepResult]
    sources: list[Described]
    """How each read step read its table, and which lines it left out."""
