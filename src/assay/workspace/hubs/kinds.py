"""The runs of hubs. They need no lock in the queue, since a hub's own file makes its writers take turns."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import sqlalchemy as sa

from assay.hub import places
from assay.hub.model import ExtractSettings
from assay.workspace import audit
from assay.workspace.hubs.model import HubReading, as_workspace_errors
from assay.workspace.places.bounds import RunBounds
from assay.workspace.runs.kinds import Repeat, Request


@dataclass(frozen=True, kw_only=True)
class HubRequest(Request):
    kind = "hub"
    runner = "assay.workspace.hubs.runs:carry_out"
    is_trusted = True
    may_make_hub: ClassVar[bool] = False

    hub: str
    reading: HubReading = field(default_factory=HubReading)
    location: str = ""
    """The source, file or folder that it reads or writes, if it has one."""
    start: str | None = None
    """The folder that a local caller's relative paths start at."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{**stored, "reading": HubReading(**stored["reading"])})

    @property
    def run_name(self) -> str:
        return f"{self.hub or self.kind}/{self.action}"

    @property
    def owner(self) -> str | None:
        return f"hub:{self.hub}" if self.hub else None

    @property
    def folder(self) -> Path | None:
        return Path(self.start) if self.start else None

    def check_hub(self, home: Path) -> None:
        """Refuses a hub that is not there, unless the run may make it."""
        with as_workspace_errors():
            places.hub_file(home, self.hub, may_be_new=self.may_make_hub)

    def renewed(self, repeat: Repeat) -> Self:
        self.check_hub(repeat.home)
        if repeat.caller.is_local:
            return self
        return replace(self, reading=replace(self.reading, memory=None, engine=None, spark_url=None))  # the worker's

    def after_queued(self, connection: sa.Connection, run: Any) -> None:
        """The run is audited as it is asked for. What came of it is in the run."""
        if self.owner:
            facts = {key: getattr(self, key, None) for key in ("location", "system", "readmit", "overwrite")}
            audit.record(connection, run.user, self.action, self.owner, None, {"run": run.id, **facts})

    @classmethod
    def report(cls, kind: str, result: dict[str, Any]) -> str:
        from assay.workspace.hubs.results import HubResult

        return HubResult.from_json(result).to_html()

    def check_reach(self, bounds: RunBounds) -> None:
        from assay.workspace.places.confinement import Confined

        # A bulk load may also name a default work directory, which lies among the workspace's own files.
        if self.location and Path(self.location).parent != places.default_work(bounds.home):
            Confined(bounds, self.folder, {}).source(self.location)


@dataclass(frozen=True, kw_only=True)
class MemberLoad(HubRequest):
    """A run that adds or updates members."""

    may_make_hub = True

    readmit: bool = False
    overwrite: bool = False
    new: bool = False
    """Whether a hub that exists already is refused."""

    def renewed(self, repeat: Repeat) -> Self:
        """`readmit` and `overwrite` are not repeated, since they were given for the hub and the file as they were then.

        After a failure `new` stays, because any hub of that name is then someone else's.
        """
        is_new = self.new and not repeat.has_succeeded
        return replace(super().renewed(repeat), readmit=False, overwrite=False, new=is_new)


@dataclass(frozen=True, kw_only=True)
class HubLoad(MemberLoad):
    action = "load"

    system: str
    id_column: str


@dataclass(frozen=True, kw_only=True)
class HubBulkLoad(MemberLoad):
    """A load of the UNL files in the folder `location`."""

    action = "bulk-load"


@dataclass(frozen=True, kw_only=True)
class HubExtract(MemberLoad):
    """A run of `mpxdata`. `settings` is the text of its mpxdata.cfg, and `location` holds its work directory."""

    action = "mpxdata"

    extract: ExtractSettings
    settings: str

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return super().from_json({**stored, "extract": ExtractSettings(**stored["extract"])})


@dataclass(frozen=True, kw_only=True)
class HubNewModel(HubRequest):
    """Matches all members afresh with this model, which later loads keep."""

    action = "model"

    model: dict[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class HubRefit(HubNewModel):
    """Matches all members afresh with a model that it fits to them. Its `model` is None."""

    action = "refit"


@dataclass(frozen=True, kw_only=True)
class HubExport(HubRequest):
    action = "export"

    golden: bool


@dataclass(frozen=True, kw_only=True)
class ExtractLayout(HubRequest):
    """A look at a delimited file, for `assay hub template`. Its `hub` is empty."""

    action = "template"

    def check_hub(self, home: Path) -> None:
        """It needs none."""
