"""Rewords the advice in errors and notes for those who do not use the command line.

A reader or a profile recommends a reading option by its flag, as in "pass --encoding". A job, a table group and the
console each call that option something else. Notes are stored as text and shown later, perhaps in another of those
places, so the flag in the text is the one name that all of them can look up.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    """A reading option that a message recommends, by the name that Python and a job's read step give it."""

    option: str
    value: str | None = None
    """The value to give it, as YAML writes it. None leaves the choice to the user."""

    def __str__(self) -> str:
        return self.option if self.value is None else f"{self.option}: {self.value}"


FLAGS = {
    "--table": Advice("table"),
    "--delimiter": Advice("delimiter"),
    "--encoding": Advice("encoding"),
    "--header-row": Advice("header_row"),
    "--no-header": Advice("header", "false"),
    "--day-first or --month-first": Advice("day_first"),
    "--decimal-comma or --decimal-point": Advice("decimal_comma"),
    "--latest-year": Advice("latest_year"),
    "--sample": Advice("sample"),
    "--seed": Advice("seed"),
    "--max-malformed": Advice("max_malformed"),
}

# A flag stands between spaces, so a name that the message quotes, such as '--table', stays as it is.
_MENTION = re.compile(rf"(?<!\S)(?P<verb>[Pp]ass )?(?P<flag>{'|'.join(FLAGS)})(?: (?P<number>\d+))?(?![\w-])")
_VERBS = {"Pass ": "Set ", "pass ": "set ", None: ""}


def reword(message: str, word: Callable[[Advice], str | None]) -> str:
    """Puts `word(advice)` in place of each reading flag, and "set" in place of "pass". None keeps the flag.

    With `word=str`, "If it is data, pass --no-header." becomes "If it is data, set header: false."
    """

    def reworded(mention: re.Match[str]) -> str:
        advice = FLAGS[mention["flag"]]
        words = word(Advice(advice.option, mention["number"] or advice.value))
        return mention[0] if words is None else _VERBS[mention["verb"]] + words

    return _MENTION.sub(reworded, message)
