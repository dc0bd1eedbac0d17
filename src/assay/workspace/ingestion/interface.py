"""This area's part of `Workspace`."""

from typing import Protocol


class Ingestion(Protocol):
    pass
