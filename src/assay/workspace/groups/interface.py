"""The operations on table groups."""

from typing import Protocol

from assay.ingest.model import Step, Switch
from assay.workspace.declarations import PAGE, operation
from assay.workspace.groups.model import GroupStatus, RemovedGroup, TableGroup
from assay.workspace.runs.model import Run


class Ingestion(Protocol):
    @operation("GET /groups", "viewer")
    def list_groups(self, after: str = "", limit: int = PAGE) -> list[TableGroup]:
        """Lists table groups by name, as their last runs left them. No source or target is opened."""

    @operation("GET /groups/{name}", "viewer")
    def get_group(self, name: str) -> TableGroup:
        """Gives one table group, with its file and schedules."""

    @operation("POST /groups", "operator")
    def add_group(self, text: str, file_name: str = "group.yaml", files: dict[str, str] | None = None) -> TableGroup:
        """Stores a group and its schedules, or replaces it. `files` holds its rules file; left out, that stays."""

    @operation("DELETE /groups/{name}", "operator")
    def remove_group(self, name: str, keep_slot: bool = False) -> RemovedGroup:
        """Removes a group and its schedules, and releases its replication slot. Its data and runs stay."""

    @operation("PATCH /groups/{name}/schedules", "operator")
    def schedule_group(
        self, name: str, crons: dict[str, str], timezone: str | None = None, user: str | None = None
    ) -> TableGroup:
        """Sets the cron lines of ingest, cdc, merge, switch, expire or export. An empty one goes; the others stay."""

    @operation("GET /groups/{name}/status", "viewer")
    def group_status(self, name: str, backlog: bool = True) -> GroupStatus:
        """Gives each table's rows, age and waiting changes. Only for a slot's `backlog` is the source asked."""

    @operation("GET /groups/{name}/switches", "viewer")
    def group_switches(self, name: str) -> list[Switch]:
        """Lists the switches that a table can return to, newest first."""

    @operation("GET /groups/{name}/runs", "viewer")
    def group_runs(self, name: str, before: int | None = None, limit: int = PAGE) -> list[Run]:
        """Lists a group's runs, newest first."""

    @operation("POST /groups/{name}/runs", "operator")
    def run_group(self, name: str, steps: list[Step] | None = None, tables: list[str] | None = None) -> Run:
        """Queues these steps, or else cdc, merge and switch. A group's runs take turns."""

    @operation("POST /groups/{name}/verifications", "operator")
    def verify_group(self, name: str, tables: list[str] | None = None) -> Run:
        """Queues a comparison of the published tables with their source."""

    @operation("POST /groups/{name}/rollbacks", "operator")
    def roll_back_group(self, name: str, to: int | None = None, tables: list[str] | None = None) -> Run:
        """Queues a return to the switch `to`, or else to before the latest."""

    @operation("POST /sources/{source}/group-suggestions", "operator")
    def suggest_group(self, source: str, name: str | None = None, patterns: list[str] | None = None) -> Run:
        """Queues a look at a source's tables, or those that match. Its result has a group file under `text`."""

    @operation("POST /group-checks", "operator")
    def check_group(self, text: str, group: str | None = None) -> None:
        """Validates a group file, and opens no source or target. `group` is the one it would replace."""

    @operation("PUT /groups", "operator")
    def save_group(self, text: str, group: str | None = None) -> TableGroup:
        """Stores a new table group, or new text for `group`, whose rules file stays. No other group is replaced."""
