from assay.jobs.standardiser import Standardiser
from assay.values.normal.emails import Email, normal_email


class StandardiseEmailStep(Standardiser):
    """Takes an email address out of `mailto:` or `Name <...>`, and writes its domain in lower case. Parts: `user`,
    `domain`."""

    lower_case: bool = False
    """Also lowers the part before the @. Nearly all servers ignore its case."""
    WANTED = "an email address"
    FORM = Email

    def normal(self, text: str) -> Email | None:
        return normal_email(text.lower() if self.lower_case else text)
