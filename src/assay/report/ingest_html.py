"""What a table group's run did, as a page."""

from assay.report import ingest_words
from assay.report.page import render_page


def render(result: ingest_words.Result) -> str:
    return render_page("ingest.html", result=result, words=ingest_words)
