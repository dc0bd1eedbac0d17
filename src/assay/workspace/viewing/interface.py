"""This area's part of `Workspace`."""

from typing import Protocol

from assay.workspace.declaring import PAGE, operation
from assay.workspace.ingestion.model import TableGroup
from assay.workspace.model import AuditEntry, Job, Run
from assay.workspace.viewing.model import (
    Entry,
    Outline,
    Pick,
    Standing,
    Standings,
    TableOrder,
    TablePart,
    TableState,
    View,
)


class Viewing(Protocol):
    """`part` names one of the tables in a file that holds several."""

    @operation("GET /tables", "viewer")
    def table_standings(
        self, source: str | None = None, search: str = "", order: TableOrder = "score", start: int = 0, size: int = PAGE
    ) -> Standings:
        """Lists the tables that have a history, with their scores and failing rules. The lowest score comes first."""

    @operation("GET /sources/{source}/analysed", "viewer")
    def analysed_tables(self, source: str) -> list[str]:
        """Lists the names of a source's tables that have a history. It does not connect."""

    @operation("POST /sources/{source}/standings", "viewer")
    def standings_of(self, source: str, tables: list[str]) -> list[Standing]:
        """Gives the scores and failing rules of those of these tables that have a history."""

    @operation("GET /sources/{source}/table", "viewer")
    def table_state(self, source: str, table: str, part: str | None = None, run: int | None = None) -> TableState:
        """Gives a table's rules, and its latest profile and checks; with `run`, those that were the latest then."""

    @operation("GET /sources/{source}/timeline", "viewer")
    def table_timeline(
        self, source: str, table: str, part: str | None = None, before: int | None = None, limit: int = PAGE
    ) -> list[Entry]:
        """Lists what each run saw of a table, newest first."""

    @operation("POST /sources/{source}/analyses", "operator")
    def analyse_tables(self, source: str, tables: list[str]) -> list[Run]:
        """Queues a run for each table: its profile, findings and rules, and its drift since its last profile."""

    @operation("POST /sources/{source}/keys", "operator")
    def search_keys(self, source: str, tables: list[str]) -> Run:
        """Queues a search for these tables' keys, and the links among them."""

    @operation("PUT /sources/{source}/rules", "operator")
    def set_table_rules(self, source: str, table: str, text: str, part: str | None = None) -> None:
        """Stores the rules file that a table's analyses test. Empty text removes it."""

    @operation("DELETE /uploads", "operator")
    def remove_upload(self, table: str) -> None:
        """Deletes a file of the source `uploads`, with all its versions, its rules and its history."""

    @operation("POST /history/{id}/rows", "operator")
    def view_rows(
        self, id: int, pick: Pick = "all", column: int = 0, entry: int = 0, start: int = 0, as_csv: bool = False
    ) -> View:
        """Reads the rows behind an entry of a profile or check, masked. `column` and `entry` are positions, from 0."""

    @operation("POST /sources/{source}/rules/suggested", "operator")
    def view_suggestions(self, source: str, table: str, part: str | None = None) -> View:
        """Drafts rules that the table passes today."""

    @operation("POST /sources/{source}/rules/tried", "operator")
    def try_table_rules(self, source: str, table: str, text: str, part: str | None = None) -> View:
        """Validates a rules file against the table's columns."""

    @operation("POST /outlines", "viewer")
    def outline_job(self, text: str, job: str | None = None) -> Outline:
        """Validates a job's text without its sources, and gives its flow. `job` is the one it would replace."""

    @operation("POST /previews", "operator")
    def preview_job(
        self, text: str, step: str | None = None, options: dict[str, str] | None = None, job: str | None = None
    ) -> View:
        """Validates a job against its sources, and gives the first rows after a step or outlet. It writes nothing."""

    @operation("PUT /jobs", "operator")
    def save_job(self, text: str, job: str | None = None) -> Job:
        """Stores a new job, or new text for `job`, whose rules files stay. No other job is replaced."""

    @operation("POST /group-checks", "operator")
    def check_group(self, text: str, group: str | None = None) -> None:
        """Validates a group file, and opens no source or target. `group` is the one it would replace."""

    @operation("PUT /groups", "operator")
    def save_group(self, text: str, group: str | None = None) -> TableGroup:
        """Stores a new table group, or new text for `group`, whose rules file stays. No other group is replaced."""

    @operation("GET /runs/{id}/tables", "viewer")
    def run_tables(self, id: int) -> list[TablePart]:
        """Lists the tables whose history a run added to."""

    @operation("POST /runs/{id}/again", "operator")
    def repeat_run(self, id: int) -> Run:
        """Queues a run again with the same options. A job, a group and a table's own rules are as they are now."""

    @operation("GET /audit/latest", "operator")
    def latest_audit(self, entity: str | None = None, before: int | None = None, limit: int = PAGE) -> list[AuditEntry]:
        """Lists changes, newest first; all, or those to one entity."""
