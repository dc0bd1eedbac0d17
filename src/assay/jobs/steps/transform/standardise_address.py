from assay.jobs.standardiser import LocalStandardiser
from assay.values.normal.addresses import Address, normal_address


class StandardiseAddressStep(LocalStandardiser):
    """Evens the spacing of a street line, and spells out the kind of street where nothing else can be meant: English
    ones such as `St` and `Rd`, and, given the country, German and Dutch `str.`. It does not check that the address
    exists. Parts, which are empty where the layout is unclear: `street`, `number`, `extra`."""

    WANTED = "a street address"
    FORM = Address

    def normal_in(self, text: str, country: str | None) -> Address | None:
        return normal_address(text, country)
