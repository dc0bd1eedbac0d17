"""A match as one self-contained HTML page."""

from assay.matching.summary import Match
from assay.report import match_words
from assay.report.page import render_page


def render(match: Match) -> str:
    heaviest = max((abs(weight) for field in match.fields for weight in field.weights.values()), default=0)
    return render_page("match.html", match=match, words=match_words, heaviest=max(heaviest, 1))
