"""Profiles built by hand, so that a test of a report states just what it is about."""

from assay.profiling.model import Bin, ColumnProfile, LengthSummary, PatternCount, Profile, TableProfile, ValueCount
from assay.sources.model import Lines, Reading, Sample


def counts(*pairs):
    return [ValueCount(*pair) for pair in pairs]


def column(name, type="text", **fields):
    return ColumnProfile(name, type, **{"distinct": 50, **fields})


def table(*columns, name="shop", rows=200, **fields):
    defaults = {
        "source": f"{name}.csv",
        "sample": None,
        "reading": Reading("csv", encoding="utf-8", delimiter=";", header_line=3),
        "malformed": Lines(),
        "skipped": Lines(),
        "duplicate_rows": 0,
        "notes": [],
    }
    return TableProfile(name=name, rows=rows, columns=list(columns), **defaults | fields)


def profile(*tables, values_shown=True):
    return Profile("duckdb", "2025-03-04T10:20:30Z", values_shown, list(tables))


def amount(name="amount", **fields):
    figures = {"min": "-5.00", "max": "39.50", "mean": 11.25, "stddev": 7.125, "q1": 4.5, "median": 9.75, "q3": 17.5}
    bins = [Bin(str(start), str(start + 10), count) for start, count in [(-10, 8), (0, 96), (10, 64), (20, 0), (30, 1)]]
    return column(name, "decimal", **figures | {"histogram": bins, "zeros": 13, "negatives": 8} | fields)


def saying(text):
    """Users' text in every place that can hold some."""
    values = counts((text, 20))
    lists = dict.fromkeys(["values", "least_frequent", "placeholder_values", "invalid_values"], values)
    odd = column(
        text,
        min=text,
        max=text,
        invalid=20,
        placeholders=20,
        spelling=text,
        notes=[text],
        patterns=[PatternCount(text, 20, text)],
        **lists,
    )
    one = table(odd, name=text, source=text, notes=[text], reading=Reading("csv", encoding="utf-8", delimiter=text))
    return profile(one, one)


DOUBTS = ["Day and month are ambiguous."]
MESSY = profile(
    table(
        column("id", "integer", min="1", max="200", distinct=200),
        column("city", values=counts(("Zürich", 120), ("Oslo ", 6)), stray_spaces=6, length=LengthSummary(5, 6, 5.9)),
        amount(
            missing=20,
            placeholders=9,
            placeholder_values=counts(("N/A", 9)),
            invalid=2,
            invalid_values=counts(("12x", 2)),
            sql_type="DECIMAL(4,2)",
            spelling="1.234,5",
        ),
        column("day", "date", min="2024-01-02", max="2024-12-11", notes=DOUBTS, ambiguities=DOUBTS),
        column("card", class_="credit_card", personal=True, masked=True, values=counts(("••••4242", 1))),
        column("country", distinct=1, values=counts(("CH", 200)), patterns=[PatternCount("AA", 200, "CH")]),
        column("fax", "empty", missing=200, distinct=0),
        malformed=Lines(4, [17, 40, 41, 42]),
        skipped=Lines(2, [1, 2]),
        duplicate_rows=3,
        sample=Sample("random", 200, seed=7),
    )
)
WIDE = profile(table(*(amount(f"sensor_{n}", invalid=1, invalid_values=counts((f"e{n}", 1))) for n in range(500))))
HUGE = amount(min="-" + "9" * 400, max="9" * 38, mean=1e300, stddev=float("inf"), distinct=10**12, q1=None)
LAST_DAY = [Bin("2000-01-01", "6000-01-01", 199), Bin("6000-01-01", "10000-01-01", 1)]
AWKWARD = {
    "messy": MESSY,
    "no tables": profile(),
    "no rows": profile(table(column("a", "empty", distinct=0), rows=0)),
    "no columns": profile(table(rows=0)),
    "no values": profile(
        table(column("n", "integer", invalid=1, histogram=[Bin(None, None, 150), Bin(None, None, 49)])),
        values_shown=False,
    ),
    "huge numbers": profile(table(HUGE, rows=10**12), table(amount(), name="small")),
    "the calendar's end": profile(
        table(column("to", "date", q1="2020-01-01", median="2021-01-01", q3="9999-12-31", histogram=LAST_DAY))
    ),
    "long text": saying("W" * 2_000),
    "wide characters": saying("東京都" * 40),
    "many tables": profile(*(table(amount(), name=f"table_{n}", duplicate_rows=n) for n in range(30))),
}
