"""Hubs, their loads and their stewards' decisions. A hub keeps all its state in its own file."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from assay.errors import AssayError
from assay.hub import places, store
from assay.hub.model import Author, Decision, Doubt, Entity, ExtractSettings, Hit, HubSummary, Ruling
from assay.workspace import audit
from assay.workspace.area import Area
from assay.workspace.declarations import PAGE
from assay.workspace.hubs import kinds
from assay.workspace.hubs.model import HubModel, HubReading, Removal, as_workspace_errors, name_in_use
from assay.workspace.runs import queue, schedules
from assay.workspace.runs.model import Run

_MOST_REMOVED = 10_000


class HubOperations(Area):
    def list_hubs(self, after: str = "", limit: int = PAGE) -> list[HubSummary]:
        return [self.get_hub(name) for name in [n for n in places.names_in(self.database.home) if n > after][:limit]]

    def get_hub(self, name: str) -> HubSummary:
        with self._hub(name) as hub:
            return hub.summary()

    def delete_hub(self, name: str) -> None:
        with as_workspace_errors(), store.deleting(places.hub_file(self.database.home, name)) as delete:
            with self._changing() as connection:
                audit.record(connection, self.caller.name, "delete", f"hub:{name}", {"name": name}, None)
                schedules.remove(connection, self.caller.name, owner=f"hub:{name}")
            delete()

    def search_hub(self, name: str, values: dict[str, str], most: int = 10, show_sensitive: bool = False) -> list[Hit]:
        from assay.hub.search import search

        with self._hub(name, show_sensitive) as hub:
            return search(hub, values, most, show_sensitive=show_sensitive)

    def get_entity(self, name: str, entity: str, show_sensitive: bool = False) -> Entity:
        from assay.hub import lookups

        with self._hub(name, show_sensitive) as hub:
            return lookups.entity(hub, entity, show_sensitive=show_sensitive)

    def list_doubts(self, name: str, after: int = 0, limit: int = PAGE, show_sensitive: bool = False) -> list[Doubt]:
        from assay.hub import lookups

        with self._hub(name, show_sensitive) as hub:
            return lookups.doubts(hub, after, limit, show_sensitive=show_sensitive)

    def list_decisions(self, name: str, after: int = 0, limit: int = PAGE) -> list[Decision]:
        from assay.hub import lookups

        with self._hub(name) as hub:
            return lookups.decisions(hub, after, limit)

    def decide_pair(self, name: str, one: str, other: str, is_same: bool) -> Ruling:
        return self._decide(name, [one, other], is_same)

    def withdraw_decision(self, name: str, one: str, other: str) -> Ruling:
        return self._decide(name, [one, other], None)

    def remove_members(self, name: str, members: list[str]) -> Removal:
        from assay.hub import unl
        from assay.hub.stewards import remove

        if not 0 < len(members) <= _MOST_REMOVED:
            raise AssayError(f"Name from 1 to {_MOST_REMOVED:,} members.")
        with self._stewarded(name, "remove") as hub:
            removed = remove(hub, members)
            self._commit(hub, "remove", dict.fromkeys(removed, "member"), dict.fromkeys(removed, "removed"))
            unl.discard(places.default_work(self.database.home) / name, removed)
            hub.scrub()
            return Removal(removed, hub.tally.splits)

    def get_hub_model(self, name: str) -> HubModel:
        from assay.matching.model import Model

        with self._hub(name) as hub:
            return HubModel(Model.model_validate(hub.state.model).to_yaml(), hub.state.is_model_fixed)

    def set_hub_model(
        self, name: str, text: str | None = None, file_name: str = "model.yaml", reading: HubReading | None = None
    ) -> Run:
        from assay.documents import parse_document
        from assay.matching.model import Model

        if text is None:
            return self._queue(kinds.HubRefit(hub=name, model=None), reading)
        model = parse_document(text.encode(), Path(file_name)).as_model(Model).model_dump(by_alias=True)
        return self._queue(kinds.HubNewModel(hub=name, model=model), reading)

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
        places.check_system(system)
        if new:
            for taken in places.names_in(self.database.home):
                if taken.casefold() == name.casefold():
                    raise name_in_use(taken)
        request = kinds.HubLoad(hub=name, location=location, system=system, id_column=id_column)
        return self._queue(replace(request, readmit=readmit, overwrite=overwrite, new=new), reading)

    def bulk_load_hub(
        self,
        name: str,
        location: str,
        reading: HubReading | None = None,
        readmit: bool = False,
        overwrite: bool = False,
    ) -> Run:
        request = kinds.HubBulkLoad(hub=name, location=location, readmit=readmit, overwrite=overwrite)
        return self._queue(request, reading)

    def export_hub(self, name: str, location: str, golden: bool = False, reading: HubReading | None = None) -> Run:
        return self._queue(kinds.HubExport(hub=name, location=location, golden=golden), reading)

    def run_extract(
        self,
        name: str,
        extract: ExtractSettings,
        text: str,
        location: str | None = None,
        reading: HubReading | None = None,
        overwrite: bool = False,
    ) -> Run:
        extract.check()
        places.check_system(extract.system)
        _check_no_password(extract.file)
        request = kinds.HubExtract(
            hub=name, extract=extract, settings=text, location=location or "", overwrite=overwrite
        )
        return self._queue(request, reading)

    def describe_extract(self, location: str, reading: HubReading | None = None) -> Run:
        return self._queue(kinds.ExtractLayout(hub="", location=location), reading)

    @contextlib.contextmanager
    def _hub(self, name: str, show_sensitive: bool = False) -> Iterator[store.Hub]:
        if show_sensitive:
            self.require("operator", "see sensitive values")
        with as_workspace_errors(), store.reading(places.hub_file(self.database.home, name)) as hub:
            yield hub

    @contextlib.contextmanager
    def _stewarded(self, name: str, action: str) -> Iterator[store.Hub]:
        author = Author(self.caller.name, action)
        with as_workspace_errors(), store.writing(places.hub_file(self.database.home, name), author) as hub:
            yield hub

    def _commit(self, hub: store.Hub, action: str, old: Mapping[str, object], new: Mapping[str, object]) -> None:
        """Commits a steward's change. The audit entry comes first, so that no crash leaves a change without one."""
        with self._changing() as connection:
            audit.record(connection, self.caller.name, action, f"hub:{hub.name}", old, new)
        hub.commit()

    def _decide(self, name: str, members: list[str], is_same: bool | None) -> Ruling:
        from assay.hub.stewards import decide

        action = {True: "link", False: "unlink", None: "withdraw"}[is_same]
        with self._stewarded(name, action) as hub:
            ruling = decide(hub, members, is_same)
            pair = " and ".join(ruling.entities)
            self._commit(hub, action, {pair: ruling.was}, {pair: None if is_same is None else f"{action}ed"})
            return ruling

    def _queue(self, request: kinds.HubRequest, reading: HubReading | None) -> Run:
        if reading:
            request = replace(request, reading=reading)
        request.check_hub(self.database.home)
        _check_no_password(request.location)
        _check_engine(request.reading, is_local=self.caller.is_local)
        if self.caller.is_local:
            request = replace(request, start=str(Path.cwd()))
        with self._changing() as connection:
            return queue.submit(connection, [request], self.caller)[0]


def _check_engine(reading: HubReading, *, is_local: bool) -> None:
    if not is_local and (reading.memory or reading.engine or reading.spark_url):
        raise AssayError("A server's runs use its own --engine, --spark-url and --memory. Leave them out here.")
    if "token=" in (reading.spark_url or "").lower():
        raise AssayError("The run would keep the token. Put it in SPARK_CONNECT_AUTHENTICATE_TOKEN instead.")


def _check_no_password(location: str) -> None:
    """Refuses a location with a password, since a run's request is stored."""
    if ":" in location or "=" in location:
        from assay.sources.databases.urls import may_hold_password

        if may_hold_password(location):
            raise AssayError(
                "The run would keep the password. Register the URL with `assay source add`, and name that."
            )
