"""When a schedule fires."""

import zoneinfo
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from assay.errors import AssayError, unknown_name

MOST_FIRINGS = 100
_FORM = "Write minute, hour, day, month and weekday, as in '30 2 * * 1-5'; or a word such as @daily."
_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def next_firings(cron: str, timezone: str, count: int) -> list[datetime]:
    if not 1 <= count <= MOST_FIRINGS:
        raise AssayError(f"Ask for 1 to {MOST_FIRINGS} firings.")
    times = [next_firing(cron, timezone, datetime.now(UTC))]
    while len(times) < count:
        times.append(next_firing(cron, timezone, times[-1]))
    return times


def next_firing(cron: str, timezone: str, after: datetime) -> datetime:
    """As in Debian's cron: a fixed time fires once on the day that clocks change, even if it is skipped or repeated."""
    try:
        zone = zoneinfo.ZoneInfo(timezone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise unknown_name("time zone", timezone, sorted(zoneinfo.available_timezones())) from None
    cron = _WORDS.get(cron.strip().lower(), cron)
    if len(cron.split()) != 5:
        raise AssayError(f"{cron!r} does not have five fields. {_FORM}")
    try:
        # Asked during the second pass of a repeated hour, cronsim offers times in the first.
        times = (local.astimezone(UTC) for local in CronSim(cron, after.astimezone(zone)))
        return next(time for time in times if time > after)
    except (CronSimError, ValueError) as error:
        raise AssayError(f"{cron!r} is no cron line: {str(error).lower()}. {_FORM}") from None
    except StopIteration:
        raise AssayError(f"{cron!r} would never fire. {_FORM}") from None
