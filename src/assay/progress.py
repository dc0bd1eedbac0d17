"""The callback by which slow work tells its caller how far it has come."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, done: float, total: float | None) -> None:
        """May be called from any thread. `total` is None where the size is not known in advance."""


def silent(stage: str, done: float, total: float | None) -> None:
    """Ignores progress, for work that nobody watches."""
