"""What the operations on stored jobs take and give. The field names are the keys of their JSON."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Job:
    name: str
    text: str
    options: dict[str, str | None]
    updated: datetime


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
