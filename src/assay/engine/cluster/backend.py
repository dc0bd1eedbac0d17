"""All that the engine asks of a cluster."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

Frame = Any
"""Pieces in partitions, or the plan to make them."""

START, NOTE, FAILURE = -1, -2, -3
"""Lanes that hold no rows: a task's cue, its pickled result, and its pickled exception."""


class Piece(NamedTuple):
    part: int
    lane: int
    """Which table, or which column of one, the data belongs to."""
    place: int
    """Gives the order within a lane."""
    data: pa.Buffer


class Backend(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks run at once."""

    def start(self, parts: Sequence[int]) -> Frame:
        """A partition for each of these parts, with one piece in the lane START."""

    def upload(self, pieces: Sequence[Piece]) -> Frame:
        """One partition, which the cluster keeps."""

    def apply(self, frame: Frame, task: bytes) -> Frame:
        """The task is a pickled function from a partition's pieces to new pieces."""

    def union(self, frames: Sequence[Frame]) -> Frame:
        """The partitions of one after those of the other."""

    def shuffle(self, frame: Frame, parts: int) -> Frame:
        """Each part's pieces in the partition of that number."""

    def coalesce(self, frame: Frame, partitions: int) -> Frame:
        """Fewer partitions, each with some whole parts, in no particular order."""

    def keep(self, frame: Frame) -> Frame:
        """Made when first read, and then held for as long as anything refers to it."""

    def pick(self, frame: Frame, lanes: Collection[int], parts: Collection[int] | None = None) -> Frame: ...

    def collect(self, frame: Frame) -> list[Piece]: ...

    def stream(self, frame: Frame) -> Iterator[Piece]:
        """A few at a time, in the order of their places, which is also that of their partitions."""

    def close(self) -> None:
        """Cancels whatever is running."""
