"""What can be told of a job before it runs: whether it is valid, and its flow of steps."""

import dataclasses
import json
from typing import Any

from assay.documents import Document
from assay.errors import AssayError, unknown_name
from assay.jobs.definition import define
from assay.jobs.registry import find_step
from assay.jobs.steps.io.read import FlowSource
from assay.workspace.jobs.documents import document_of, named_steps
from assay.workspace.jobs.model import JobOrder, OutlineStep
from assay.workspace.places.bounds import RunBounds
from assay.workspace.places.confinement import Confined
from assay.workspace.places.locations import locations_of, refuse_passwords


def validate_job(order: JobOrder, bounds: RunBounds | None) -> None:
    """Refuses a job that is not valid, or that names a place outside `bounds`. No source is opened.

    The run checks its paths again, since links may change meanwhile.
    """
    document = document_of(order)
    given = json.dumps([order.options, order.overrides]).encode()
    refuse_passwords(dataclasses.replace(document, content=given), order.options)
    job = define(document, order.options)
    if bounds is None:
        return
    host = Confined(bounds, order.folder, order.files)
    for step in job.steps:
        for key, text in locations_of(step).items():
            is_of_a_group = key == "source" and text.partition("/")[0] in bounds.copies  # it may publish later
            if key in ("source", "to") and not is_of_a_group:
                try:
                    host.source(text)
                except AssayError as error:
                    raise type(error)(job.document.error(step.line, error, step.name)) from None


def outline_steps(document: Document) -> list[OutlineStep]:
    """Works from the text as written, since a step whose option has no value yet cannot be built."""
    steps: list[OutlineStep] = []
    flows: dict[str, tuple[int, str]] = {}
    for position, (name, entry) in enumerate(named_steps(document.root).items()):
        use = str(entry.get("use"))
        first = str(entry.get("from", ""))
        try:
            kind = find_step(use)
            if first and first not in flows and "${" not in first:
                raise unknown_name("earlier step or outlet", first, flows)
        except AssayError as error:
            raise document.error(entry.line, error, name) from None
        inputs = []
        if position and not issubclass(kind, FlowSource):
            inputs.append(flows.get(first, (position - 1, "")))
        inputs += [flows[other] for other in _other_inputs(entry) if other in flows]
        steps.append(OutlineStep(str(name), use, _subject(entry), inputs, list(kind.OUTLETS)))
        flows[name] = (position, "")
        flows |= {f"{name}.{outlet}": (position, outlet) for outlet in kind.OUTLETS}
    return steps


def _other_inputs(entry: dict[str, Any]) -> list[str]:
    if entry.get("use") == "replace":  # whose `with` is text
        return []
    others = entry.get("with")
    return [str(each) for each in (others if isinstance(others, list) else [others])]


def _subject(entry: dict[str, Any]) -> str:
    given = next((entry[key] for key in ("table", "source", "columns", "to") if entry.get(key)), "")
    return ", ".join(map(str, given)) if isinstance(given, list) else str(given).rpartition("/")[2]
