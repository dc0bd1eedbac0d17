import hmac
import re
from typing import Literal

import pydantic

from assay.documents import MistakeError, Text, read_small_file
from assay.jobs.flow import Flow
from assay.jobs.lineage import Lineage
from assay.jobs.step import Converter, EachColumn, each_value
from assay.jobs.wiring import Wiring
from assay.values import masking
from assay.values.credentials import SEALED_KEY

SHORTEST_KEY = 16
_HASH_DIGITS = 32


class MaskStep(EachColumn):
    """Hides values. Missing cells stay as they are."""

    method: Literal["end", "hash", "found"] = "end"
    """`end` puts a star for each letter and digit but the last few. `hash` gives equal text the same keyed hash
    (HMAC-SHA-256, cut to 32 digits), so that joins still work. `found` hides only the passwords, tokens, keys, card
    numbers, IBANs and distinctively written national ids inside a text."""
    keep: pydantic.NonNegativeInt | None = None
    """For `end`: how many letters and digits stay, if the value has more. Without it, a quarter, and at most four."""
    key: Text | None = pydantic.Field(None, repr=False)
    """For `hash`: a secret of at least 16 characters. Whoever has it can test guesses, so a workspace stores it
    sealed."""
    key_file: str | None = None
    """A file that holds the key, which keeps it out of the job."""

    @classmethod
    def unknown_key(cls, key: str, value: object) -> str:
        if value is None:  # YAML reads `key:SECRET` as an option's name, which the usual message would quote.
            return "An entry has no value. Put a space after each colon, and a key with a comma in 'single quotes'."
        return super().unknown_key(key, value)

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        for option, method in (("keep", "end"), ("key", "hash"), ("key_file", "hash")):
            if getattr(self, option) is not None and self.method != method:
                raise MistakeError(f"{option!r} goes with `method: {method}`.", option)
        if self.method == "found":
            return masking.Mask.FOUND.cells
        if self.method == "end":
            return each_value(lambda text: masking.all_but_end(text, self.keep))
        key = self._secret(wiring)
        return each_value(
            lambda text: hmac.digest(key, text.encode(), "sha256").hex()[:_HASH_DIGITS] if text.strip() else text
        )

    def lineage(self, target: str, asked: list[str], rows: Flow) -> Lineage:
        return Lineage() if self.method == "hash" else super().lineage(target, asked, rows)

    def _secret(self, wiring: Wiring) -> bytes:
        if (self.key is None) == (self.key_file is None):
            raise MistakeError("A hash needs either 'key' or 'key_file'.", "method")
        if re.search(SEALED_KEY, self.key or ""):
            raise MistakeError(
                "This key is sealed. Only the workspace that stored the job can use it, with the secret.key or "
                "ASSAY_SECRET_KEY that it had then. Run the job there, or write the key itself in its place.",
                "key",
            )
        key = (self.key or "").encode()
        if self.key_file:
            path = wiring.input_file(self.key_file)
            if not path.is_file():
                raise MistakeError(f"There is no file {path}.", "key_file")
            key = read_small_file(path).strip()
        if len(key) < SHORTEST_KEY:
            raise MistakeError(f"The key needs at least {SHORTEST_KEY} characters, or it could be guessed.", "method")
        return key
