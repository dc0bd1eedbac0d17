"""One figure from 0 to 100 for a run whose stages each report their own progress."""

import threading
import time
from collections.abc import Callable


class Meter:
    """A run is some equal parts, such as tables, and each part some equal stages. The figure never falls."""

    def __init__(self, report: Callable[[int, str], None], every: float) -> None:
        """It reports at most once in `every` seconds."""
        self._report = report
        self._every = every
        self._lock = threading.Lock()
        self._parts = 1
        self._stages = 1
        self._part = 0
        self._shares: dict[str, float] = {}
        self._share = 0.0
        self._reported_at = 0.0

    def expect(self, parts: int, stages: int) -> None:
        with self._lock:
            self._parts = max(parts, 1)
            self._stages = max(stages, 1)

    def begin_part(self, part: int) -> None:
        with self._lock:
            if part > self._part:
                self._part = part
                self._shares = {}

    def at_least(self, share: float) -> None:
        with self._lock:
            self._share = max(self._share, share)

    def __call__(self, stage: str, done: float, total: float | None) -> None:
        with self._lock:
            if total:
                self._shares[stage] = min(done / total, 1)
            else:  # a stage of unknown size counts as half done once it has begun
                self._shares[stage] = 0.5 if done else 0
            within = min(sum(self._shares.values()) / self._stages, 1)
            self._share = max(self._share, (self._part + within) / self._parts)
            if (now := time.monotonic()) - self._reported_at >= self._every:
                self._reported_at = now
                self._report(
                    min(int(self._share * 100), 99), f"{stage}: {done:,.0f} rows" if done and not total else stage
                )
