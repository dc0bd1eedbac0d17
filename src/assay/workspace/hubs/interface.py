"""This area's part of `Workspace`."""

from typing import Protocol

from assay.hub.model import Decision, Doubt, Entity, ExtractSettings, Hit, HubSummary, Ruling
from assay.workspace.declarations import PAGE, operation
from assay.workspace.hubs.model import HubModel, HubReading, Removal
from assay.workspace.runs.model import Run


class Hubs(Protocol):
    @operation("GET /hubs", "viewer")
    def list_hubs(self, after: str = "", limit: int = PAGE) -> list[HubSummary]:
        """Lists hubs by name."""

    @operation("GET /hubs/{name}", "viewer")
    def get_hub(self, name: str) -> HubSummary:
        """Gives one hub's counts, systems, columns and fields."""

    @operation("DELETE /hubs/{name}", "admin")
    def delete_hub(self, name: str) -> None:
        """Deletes a hub with its members, ids, decisions and history."""

    @operation("POST /hubs/{name}/searches", "viewer")
    def search_hub(self, name: str, values: dict[str, str], most: int = 10, show_sensitive: bool = False) -> list[Hit]:
        """Lists the entities that fit some fields' values, best first. Only operators may see sensitive values."""

    @operation("GET /hubs/{name}/entities/{entity}", "viewer")
    def get_entity(self, name: str, entity: str, show_sensitive: bool = False) -> Entity:
        """Gives an entity's members, golden record and history, by its id, an earlier id, or a member's CODE:ID."""

    @operation("GET /hubs/{name}/doubts", "viewer")
    def list_doubts(self, name: str, after: int = 0, limit: int = PAGE, show_sensitive: bool = False) -> list[Doubt]:
        """Lists the doubtful pairs, with their evidence. A decision on one takes it off the list."""

    @operation("GET /hubs/{name}/decisions", "viewer")
    def list_decisions(self, name: str, after: int = 0, limit: int = PAGE) -> list[Decision]:
        """Lists the stewards' decisions that stand, oldest first."""

    @operation("POST /hubs/{name}/decisions", "operator")
    def decide_pair(self, name: str, one: str, other: str, is_same: bool) -> Ruling:
        """Links or unlinks two members, in place of any earlier decision on the two."""

    @operation("DELETE /hubs/{name}/decisions", "operator")
    def withdraw_decision(self, name: str, one: str, other: str) -> Ruling:
        """Leaves two members to the model again."""

    @operation("POST /hubs/{name}/removals", "operator")
    def remove_members(self, name: str, members: list[str]) -> Removal:
        """Removes members for good: their values leave the hub's files, and later loads leave them out."""

    @operation("GET /hubs/{name}/model", "viewer")
    def get_hub_model(self, name: str) -> HubModel:
        """Gives the hub's model as YAML."""

    @operation("PUT /hubs/{name}/model", "operator")
    def set_hub_model(
        self, name: str, text: str | None = None, file_name: str = "model.yaml", reading: HubReading | None = None
    ) -> Run:
        """Queues matching all members afresh: with this model, which loads then keep, or else with a new fit."""

    @operation("POST /hubs/{name}/loads", "operator")
    def load_hub(
        self,
        name: str,
        location: str,
        system: str,
        id_column: str,
        reading: HubReading | None = None,
        readmit: bool = False,
        overwrite: bool = False,
        new: bool = False,
    ) -> Run:
        """Queues adding or updating a source's rows as members. The first load makes the hub.

        One that would change most of its known members beyond recognition fails, unless `overwrite` confirms it. With
        `new`, a hub that exists is refused.
        """

    @operation("POST /hubs/{name}/bulk-loads", "operator")
    def bulk_load_hub(
        self,
        name: str,
        location: str,
        reading: HubReading | None = None,
        readmit: bool = False,
        overwrite: bool = False,
    ) -> Run:
        """Queues loading the UNL files in a folder."""

    @operation("POST /hubs/{name}/exports", "operator")
    def export_hub(self, name: str, location: str, golden: bool = False, reading: HubReading | None = None) -> Run:
        """Queues writing the members, or the golden records, to a file. Nothing is masked."""

    @operation("POST /hubs/{name}/extracts", "operator")
    def run_extract(
        self,
        name: str,
        extract: ExtractSettings,
        text: str,
        location: str | None = None,
        reading: HubReading | None = None,
        overwrite: bool = False,
    ) -> Run:
        """Queues a run of mpxdata. `text` is its mpxdata.cfg, and `location` holds its work directory."""

    @operation("POST /extract-layouts", "operator")
    def describe_extract(self, location: str, reading: HubReading | None = None) -> Run:
        """Queues a look at a delimited file. Its result has what a template needs under `layout`."""
