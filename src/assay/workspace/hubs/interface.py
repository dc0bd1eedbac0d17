"""This area's part of `Workspace`."""

from typing import Protocol


class Hubs(Protocol):
    pass
