"""What the operations on stored jobs take and give. The field names are the keys of their JSON."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from assay.workspace.documents import folder_of


@dataclass(frozen=True)
class StoredJob:
    name: str
    text: str
    options: dict[str, str | None]
    updated: datetime


@dataclass(frozen=True)
class JobOrder:
    """A job's file and rules files, with the settings of one run."""

    text: str = ""
    file_name: str = "job.yaml"
    files: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    overrides: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Replaces options of steps, by the steps' names."""

    @property
    def folder(self) -> Path | None:
        return folder_of(self.file_name)

    @property
    def uploads(self) -> dict[str, str]:
        return self.files


@dataclass(frozen=True)
class OutlineStep:
    name: str
    use: str
    subject: str
    """What it reads, writes or works on, as written."""
    inputs: list[tuple[int, str]]
    """The position of each step that it reads, with the outlet."""
    outlets: list[str]
    """Besides the main one."""


@dataclass(frozen=True)
class Outline:
    name: str
    description: str
    options: dict[str, str | None]
    steps: list[OutlineStep]
    replaced_uploads: list[str]
    """Uploaded files that it writes over."""
