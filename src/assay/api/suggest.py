"""`assay.suggest`."""

from typing import Unpack

from assay.api.reading import Reading, read_context
from assay.quality.suggest import as_yaml, suggest_rules
from assay.sources import find_all, load


def suggest(source: object, *more_sources: object, values: bool = True, **reading: Unpack[Reading]) -> str:
    """The text of a rules file that this data passes. The keywords are the options of `assay suggest`."""
    with read_context(reading) as context:
        tables = find_all([source, *more_sources], context)
        return as_yaml([suggest_rules(load(found, context), context, values=values) for found in tables])
