"""A check as one self-contained HTML page."""

from assay.quality.findings import KINDS
from assay.quality.model import Check
from assay.report import check_words, outcomes
from assay.report.page import render_page


def render(check: Check) -> str:
    judged = [outcomes.gravest_first(outcomes.outcomes(check, table)) for table in check.tables]
    return render_page("check.html", check=check, judged=judged, kinds=KINDS, outcomes=outcomes, words=check_words)
