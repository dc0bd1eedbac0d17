"""The operations on stored jobs."""

from typing import Any, Protocol

from assay.workspace.declarations import PAGE, operation
from assay.workspace.jobs.model import Outline, StoredJob
from assay.workspace.runs.model import Run, ViewAnswer


class Jobs(Protocol):
    @operation("GET /jobs", "viewer")
    def list_jobs(self, after: str = "", limit: int = PAGE) -> list[StoredJob]:
        """Lists jobs by name."""

    @operation("GET /jobs/{name}", "viewer")
    def get_job(self, name: str) -> StoredJob:
        """Gives a job's text and options."""

    @operation("POST /jobs", "operator")
    def add_job(self, text: str, file_name: str = "job.yaml", files: dict[str, str] | None = None) -> StoredJob:
        """Stores a job under its name, or replaces it. `files` holds the rules files that it names. No row is read."""

    @operation("DELETE /jobs/{name}", "operator")
    def remove_job(self, name: str) -> None:
        """Removes a job and its schedule. Its runs stay."""

    @operation("POST /jobs/{job}/runs", "operator")
    def submit_job(
        self,
        job: str,
        options: dict[str, str] | None = None,
        overrides: dict[str, dict[str, Any]] | None = None,
        notify: list[str] | None = None,
    ) -> Run:
        """Queues a run. `overrides` replaces options of steps, by step name; `notify` gets an email at the end."""

    @operation("POST /outlines", "viewer")
    def outline_job(self, text: str, job: str | None = None) -> Outline:
        """Validates a job's text without its sources, and gives its flow. `job` is the one it would replace."""

    @operation("POST /previews", "operator")
    def preview_job(
        self, text: str, step: str | None = None, options: dict[str, str] | None = None, job: str | None = None
    ) -> ViewAnswer:
        """Validates a job against its sources, and gives the first rows after a step or outlet. It writes nothing."""

    @operation("PUT /jobs", "operator")
    def save_job(self, text: str, job: str | None = None) -> StoredJob:
        """Stores a new job, or new text for `job`, whose rules files stay. No other job is replaced."""
