"""A diff as one self-contained HTML page, with the changed cells side by side."""

from assay.diffing.model import Diff
from assay.quality.key_words import key_cells
from assay.report import diff_words
from assay.report.page import render_page


def render(diff: Diff) -> str:
    return render_page("diff.html", diff=diff, words=diff_words, key_cells=key_cells)
