"""Prometheus metrics: this server's requests, and the whole workspace's queue."""

from collections.abc import Iterator
from typing import get_args

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily

from assay.workspace.runs.model import RunStatus
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.runs import runs, schedules


class Metrics:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._registry = registry = CollectorRegistry()
        self._requests = Counter("assay_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._seconds = Histogram("assay_request_seconds", "Time to answer a request.", ["route"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._database.read() as connection:
            counts = dict(connection.execute(sa.select(runs.c.status, sa.func.count()).group_by(runs.c.status)).all())
            oldest = connection.scalar(sa.select(sa.func.min(runs.c.submitted)).filter_by(status="queued"))
            waited = (clock(connection) - oldest).total_seconds() if oldest else 0
            verdicts = dict(connection.execute(sa.select(runs.c.passed, sa.func.count()).group_by(runs.c.passed)).all())
            stopped = connection.scalar(sa.select(sa.func.count(schedules.c.stopped))) or 0
            paused = connection.scalar(sa.select(sa.func.count()).where(schedules.c.paused)) or 0
        by_status = GaugeMetricFamily("assay_runs", "Stored runs.", labels=["status"])
        for status in get_args(RunStatus):
            by_status.add_metric([status], counts.get(status, 0))
        yield by_status
        by_verdict = GaugeMetricFamily("assay_run_verdicts", "Stored runs that gave a verdict.", labels=["verdict"])
        by_verdict.add_metric(["passed"], verdicts.get(True, 0))
        by_verdict.add_metric(["failed"], verdicts.get(False, 0))
        yield by_verdict
        yield GaugeMetricFamily("assay_queue_wait_seconds", "How long the oldest queued run has waited.", waited)
        yield GaugeMetricFamily("assay_schedules_stopped", "Schedules that no longer fire.", stopped)
        yield GaugeMetricFamily("assay_schedules_paused", "Schedules that someone has paused.", paused)
