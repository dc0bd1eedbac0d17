"""`assay.keys`."""

from typing import Unpack

from assay.api.context import ReadingKeywords, read_context
from assay.api.result import Report
from assay.relations.model import Keys
from assay.relations.run import find_keys


class KeysResult(Keys, Report):
    """The keys and foreign keys that `assay.keys` found."""

    COMMAND = "keys"


def keys(
    source: object,
    *more_sources: object,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> KeysResult:
    """Finds the keys of every table in the sources, and the foreign keys between them.

    Sources are those of `assay.profile`, and the keywords are the options of `assay keys`. Bad input raises
    `AssayError`.
    """
    with read_context(reading) as context:
        found = find_keys([source, *more_sources], context, values=values, show_sensitive=show_sensitive)
        return KeysResult(**vars(found))
