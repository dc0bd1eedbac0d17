"""All that the engine asks of a cluster."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

Frame = Any
"""The cluster's handle on some pieces, which lie in partitions. They may not have been computed yet."""

START, NOTE, FAILURE = -1, -2, -3
"""These lanes hold no rows, but the cue for a task to start, its pickled result, and its pickled exception."""


class Piece(NamedTuple):
    part: int
    lane: int
    """The table, or the column of a table, that the data belongs to."""
    place: int
    """The pieces of a lane are read in the order of their places."""
    data: pa.Buffer


class Backend(Protocol):
    @property
    def slots(self) -> int:
        """The number of tasks that run at once."""

    def start(self, parts: Sequence[int]) -> Frame:
        """Returns a frame with a partition for each of these parts, which holds one piece in the lane START."""

    def upload(self, pieces: Sequence[Piece]) -> Frame:
        """Sends the pieces to the cluster, which keeps them as one partition."""

    def apply(self, frame: Frame, task: bytes) -> Frame:
        """Plans a task for each partition. The task is a pickled function from pieces to new pieces."""

    def union(self, frames: Sequence[Frame]) -> Frame:
        """Returns a frame with the partitions of all the frames, in order."""

    def shuffle(self, frame: Frame, parts: int) -> Frame:
        """Moves each piece to the partition that has the number of its part."""

    def coalesce(self, frame: Frame, partitions: int) -> Frame:
        """Merges partitions, so that each holds some whole parts, in no particular order."""

    def keep(self, frame: Frame) -> Frame:
        """Returns a frame that is computed only once, and then held for as long as anything refers to it."""

    def pick(self, frame: Frame, lanes: Collection[int], parts: Collection[int] | None = None) -> Frame:
        """Leaves out the pieces of other lanes, and of other parts if `parts` is given."""

    def collect(self, frame: Frame) -> list[Piece]:
        """Computes a frame, and brings all its pieces to the driver."""

    def stream(self, frame: Frame) -> Iterator[Piece]:
        """Brings pieces to the driver a few at a time, in the order of their places and so of their partitions."""

    def close(self) -> None:
        """Cancels whatever is running."""
