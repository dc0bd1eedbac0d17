"""Keys and links as one self-contained HTML page, with a diagram."""

from assay.relations.model import Keys
from assay.report import diagram, keys_words
from assay.report.page import render_page


def render(keys: Keys) -> str:
    return render_page("keys.html", **context(keys))


def context(keys: Keys) -> dict[str, object]:
    return {
        "keys": keys,
        "diagram": diagram.draw(keys),
        "head": diagram.HEAD,
        "line": diagram.LINE,
        "words": keys_words,
    }
