from typing import Literal

from assay.jobs.standardiser import LocalStandardiser
from assay.values.normal.phones import Phone, normal_phone


class StandardisePhoneStep(LocalStandardiser):
    """Writes a phone number with its calling code, and keeps any extension. The number must be valid in today's
    numbering plan, and one without a calling code needs a country. Parts: `country`, `calling_code`,
    `national_number`, `extension`."""

    to: Literal["e164", "international"] = "e164"
    """As in +442079460958 or +44 20 7946 0958."""
    WANTED = "one valid phone number of a known country"
    FORM = Phone

    def normal_in(self, text: str, country: str | None) -> Phone | None:
        return normal_phone(text, country)

    def shown(self) -> str:
        return "text" if self.to == "e164" else self.to
