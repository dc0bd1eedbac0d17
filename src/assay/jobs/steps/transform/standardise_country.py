from typing import Literal

from assay.jobs.standardiser import Standardiser
from assay.values.normal.countries import Country, normal_country


class StandardiseCountryStep(Standardiser):
    """Recognises ISO 3166 codes, and countries' names in some thirty languages. It mends no misspelling. Parts:
    `alpha2`, `alpha3`, `numeric`, `name`."""

    to: Literal["alpha2", "alpha3", "name"] = "alpha2"
    """As in DE, DEU or Germany."""
    WANTED = "a country"
    FORM = Country

    def normal(self, text: str) -> Country | None:
        return normal_country(text)

    def shown(self) -> str:
        return self.to
