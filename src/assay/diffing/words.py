"""Amounts, as the patterns of a diff name them."""

MICROSECONDS = {
    "day": 86_400_000_000,
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1_000,
    "microsecond": 1,
}


def amount(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def duration(micros: int) -> str:
    parts = []
    for unit, size in MICROSECONDS.items():
        count, micros = divmod(micros, size)
        if count:
            parts.append(amount(count, unit))
    return " ".join(parts)
