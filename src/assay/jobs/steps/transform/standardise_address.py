from assay.jobs.standardiser import LocalStandardiser
from assay.values.normal.addresses import Address, normal_address


class StandardiseAddressStep(LocalStandardiser):
    """Gives a street line one spelling: `700 w. FIFTH ST., ste 4b` becomes `700 West Fifth Street, Suite 4B`. It spells
    out English kinds of street, compass points and units where nothing else can be meant, and, given the country,
    German and Dutch `str.`. Towns and states stay as they are. It does not check that the address exists. Parts, which
    are empty where the layout is unclear: `street`, `number`, `extra`."""

    WANTED = "a street address"
    FORM = Address

    def normal_in(self, text: str, country: str | None) -> Address | None:
        return normal_address(text, country)
