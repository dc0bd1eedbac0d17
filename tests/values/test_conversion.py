import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.engine import open_engine
from assay.profiling.column import study_column
from assay.profiling.counted import CountedColumn
from assay.profiling.model import ProfileOptions
from assay.profiling.typed import Hints
from assay.profiling.typings import plain_typing
from assay.values.conversion import convert, filled_text, typed
from assay.values.types import Typing

HINTS = Hints()
ODD = [
    "",
    " ",
    None,
    "N/A",
    "x",
    "007",
    "0x1F",
    "-",
    ".",
    "-.",
    "5.",
    ".5",
    "+5",
    "1e3",
    " 4 ",
    "1,000.5",
    "1/2",
    "--1",
]
ODD += ["0000-01-01", "2024-02-30", "2024-01-31T10", "2024-01-31 10:00+01:00", "9" * 19, "1" + "0" * 30]


def study(cells):
    table = pa.table({"a": pa.array(cells, pa.string())})
    with open_engine() as engine:
        column = CountedColumn(engine, engine.store(table.schema, table.to_batches()), "a")
        return study_column(column, HINTS, ProfileOptions(classes=False))


@given(st.lists(st.tuples(st.integers(-(10**30), 10**30) | st.integers(-999, 999), st.integers(0, 7)), min_size=1))
def test_numbers_keep_every_digit(parts):
    cells = [f"{Decimal(f'{digits}e-{scale}'):f}" for digits, scale in parts] + ["1"] * len(parts)
    assert typed(pa.array(cells), study(cells).typing).to_pylist() == list(map(Decimal, cells))


@settings(deadline=None)
@pytest.mark.parametrize("usual", ["12", "1.25", "2024-01-31", "2024-01-31 10:00:00", "31.01.2024", "10:30", "true"])
@given(odd=st.lists(st.sampled_from(ODD), max_size=2))
def test_the_view_agrees_with_the_profile_in_any_batches(usual, odd):
    cells = pa.array([usual] * 30 + odd, pa.string())
    found = study(cells.to_pylist())
    whole, profile = convert(cells, found.typing), found.profile
    assert whole.unreadable.sum() == profile.invalid
    assert whole.values.null_count == profile.missing + profile.placeholders + profile.invalid
    assert pa.concat_arrays([typed(cells.slice(at, 1), found.typing) for at in range(len(cells))]) == whole.values
    if guess := plain_typing(filled_text(cells), HINTS):
        assert (guess.type, typed(cells, guess).to_pylist()) == (found.typing.type, whole.values.to_pylist())


@pytest.mark.parametrize(
    ("cell", "typing", "value"),
    [
        ("1.234,50 €", Typing("decimal", decimal_comma=True, digits=6, scale=2), Decimal("1234.5")),
        ("1.005", Typing("decimal", digits=3, scale=2), None),
        ("9" * 17, Typing("decimal", digits=3, scale=2), None),
        (f"{2**64 + 5}.00", Typing("decimal", digits=3, scale=2), None),
        (f"{2**128 + 5}.00", Typing("decimal", digits=30, scale=2), None),
        ("5." + "0" * 90, Typing("integer", digits=3), 5),
        ("0" * 90 + "5.5", Typing("decimal", digits=3, scale=1), Decimal("5.5")),
        ("007", Typing("integer", digits=3), None),
        ("007", Typing("integer", digits=3, lenient=True), 7),
        ("02/01/2024", Typing("date", day_first=True), datetime.date(2024, 1, 2)),
        (" n/a", Typing("text", frozenset(["n/a"])), None),
        ("\u00a0", Typing("text"), None),
    ],
)
def test_single_cells(cell, typing, value):
    assert typed(pa.array([cell]), typing).to_pylist() == [value]
