"""What a job did, as a page."""

from assay.report import run_words
from assay.report.page import render_page
from assay.report.run_model import JobRun


def render(run: JobRun) -> str:
    return render_page("run.html", run=run, words=run_words)
