"""Lists every class. Where two fit equally well, the earlier one wins."""

from collections.abc import Mapping

from assay.values.classes import finance, internet, national_ids, people, phones, places
from assay.values.classes.model import DataClass

CLASSES: Mapping[str, DataClass] = {
    each.name: each
    for each in (
        *internet.CLASSES,
        *national_ids.CLASSES,
        *finance.CLASSES,
        phones.PHONE,
        *places.CLASSES,
        *people.CLASSES,
    )
}
