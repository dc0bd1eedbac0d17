import json
import uuid
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay.sources.columns import is_plain, plain_stream
from assay.sources.model import Stream

ID = uuid.UUID("12345678-9abc-def0-1234-56789abcdef0")


def plain(values):
    """Read from the middle of a longer array, as a batch often is."""
    batch = pa.record_batch({"a": pa.concat_arrays([values, values]).slice(len(values))})
    stream = plain_stream(Stream(batch.schema, iter([batch])))
    assert all(map(is_plain, stream.schema.types))
    return pa.Table.from_batches(stream.batches, stream.schema).to_pydict()


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (pa.large_string(), "é", "é"),
        (pa.string_view(), "x" * 20, "x" * 20),
        (pa.dictionary(pa.int8(), pa.large_string()), "x", "x"),
        (pa.null(), None, None),
        (pa.binary(), b"\0\xff", "00ff"),
        (pa.binary(2), b"\0\xff", "00ff"),
        (pa.binary_view(), b"", ""),
        (pa.uuid(), ID.bytes, str(ID)),
        (pa.json_(), '{"a": 1}', '{"a": 1}'),
        (pa.opaque(pa.string(), "numeric", "db"), "1.10", "1.10"),
        (pa.bool8(), 1, True),
        (pa.float16(), 1.5, 1.5),
        (pa.decimal32(5, 2), Decimal("1.10"), Decimal("1.10")),
        (pa.date64(), date(2024, 2, 29), date(2024, 2, 29)),
        (pa.duration("s"), 90, "PT90S"),
        (pa.duration("ms"), 10_000, "PT10S"),
        (pa.duration("ms"), 0, "PT0S"),
        (pa.duration("ms"), 1500, "PT1.5S"),
        (pa.duration("ns"), -5, "PT-0.000000005S"),
        (pa.month_day_nano_interval(), (1, 2, 3 * 10**9), "P1M2DT3S"),
        (pa.list_(pa.float64(), 2), [1.5, float("inf")], "[1.5,Infinity]"),
        (pa.list_view(pa.date32()), [date(2024, 1, 2), None], '["2024-01-02",null]'),
        (pa.large_list(pa.list_(pa.bool_())), [[], [True]], "[[],[true]]"),
        (pa.map_(pa.int8(), pa.string()), [(1, "x"), (2, None)], '{"1":"x","2":null}'),
        (pa.struct([]), {}, "{}"),
    ],
    ids=str,
)
def test_types_become_plain(kind, value, expected):
    assert plain(pa.array([value, None, value], kind)) == {"a": [expected, None, expected]}


def test_runs_are_decoded():
    assert plain(pc.run_end_encode(pa.array(["x", "x", None, "y"]))) == {"a": ["x", "x", None, "y"]}


def test_structs_become_dotted_columns():
    assert plain(pa.array([{"b": {"c": 1}, "d": [2]}, None])) == {"a.b.c": [1, None], "a.d": ["[2]", None]}


items = st.none() | st.fixed_dictionaries({'"s': st.none() | st.text(), "n": st.lists(st.integers(-9, 9))})


@given(st.lists(st.none() | st.lists(items), min_size=1))
def test_json_text_agrees_with_the_standard_library(lists):
    kind = pa.list_(pa.struct([('"s', pa.string()), ("n", pa.list_(pa.int8()))]))
    ordered = pa.array(lists, kind).to_pylist()
    expected = [None if v is None else json.dumps(v, separators=(",", ":"), ensure_ascii=False) for v in ordered]
    assert plain(pa.array(lists, kind)) == {"a": expected}
