"""What the schedules of jobs and of table groups share."""

import functools
import zoneinfo
from datetime import datetime

from assay.server.console.visit import Visit


def upcoming(visit: Visit, cron: str, zone: str, count: int = 5) -> list[datetime]:
    """In the schedule's own time zone."""
    return [time.astimezone(zoneinfo.ZoneInfo(zone)) for time in visit.workspace.next_firings(cron, zone, count)]


def typed_zone(visit: Visit) -> str:
    return visit.typed("timezone").strip() or "UTC"


@functools.cache
def zones() -> list[str]:
    return sorted(zoneinfo.available_timezones())
