from typing import Literal

from assay.jobs.standardiser import Standardiser
from assay.values.normal.urls import Url, normal_url


class StandardiseUrlStep(Standardiser):
    """Writes a web address's scheme and host in lower case, without the usual port, and with `/` for an empty path.
    Parts: `scheme`, `host`, `port`, `path`, `query`, `fragment`."""

    scheme: Literal["http", "https"] | None = None
    """The scheme for addresses that have none. Without it, they get none."""
    WANTED = "a web address"
    FORM = Url

    def normal(self, text: str) -> Url | None:
        return normal_url(text, self.scheme)
