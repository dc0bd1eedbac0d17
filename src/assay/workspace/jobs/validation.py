"""What can be checked of a job's run before it is queued."""

import dataclasses
import json

from assay.errors import AssayError
from assay.jobs.definition import define
from assay.workspace.jobs.documents import document_of
from assay.workspace.jobs.model import JobOrder
from assay.workspace.places.bounds import Bounds
from assay.workspace.places.confinement import Confined
from assay.workspace.places.locations import locations_of, refuse_passwords


def validate_job(order: JobOrder, bounds: Bounds | None) -> None:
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
