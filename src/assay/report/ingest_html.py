"""What a table group's run did, as a page."""

from typing import Any

from assay.report import ingest_words
from assay.report.page import render_page


def render(action: str, result: dict[str, Any]) -> str:
    summary = ingest_words.summary(action, result)
    return render_page(
        "ingest.html", group=result["group"], created=result["created"], summary=summary, words=ingest_words
    )
