from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay import AssayError
from assay.engine import open_engine
from assay.matching.golden import Survivorship, golden_records
from assay.matching.model import Field, Model

ROLES = {"name": "first_name", "born": "date", "phone": "phone", "street": "address", "city": "text"}
FIELDS = [
    *(Field(name=name, role=role, columns=[name]) for name, role in ROLES.items()),
    Field(name="surname", role="last_name", columns=["surname"], swaps_with="name"),
    Field(name="mail", role="email", columns=["mail", "e-mail"], missing=["info@example.com"]),
]


def survivorship(columns, rules=None, **keywords):
    return Survivorship.of(Model(fields=FIELDS, buckets=[], survivorship=rules or {}), columns, **keywords)


def golden(rules=None, day_first=None, **columns):
    source = "system" if "system" in columns else None
    found = survivorship(list(columns), rules, source=source, day_first=day_first).survivors(pa.record_batch(columns))
    return tuple(found.to_pylist()[0].values())


@pytest.mark.parametrize(
    ("column", "values", "winner"),
    [
        ("name", ["Robert", "Bob", "Bob"], "Bob"),
        ("name", ["Jonh", "Jonh", "JOHN", "john", "John"], "John"),
        ("name", ["JOHN", "John", "JOHN"], "JOHN"),
        ("name", ["R.", "Robert"], "Robert"),
        ("name", ["Anne", "Anna"], "Anne"),
        ("name", ["unknown", "N/A", None, "", "unknown", "Al"], "Al"),
        ("name", [None, "n/a", None], "n/a"),
        ("born", ["1900-01-01", "1900-01-01", "1975-03-04"], "1975-03-04"),
        ("born", ["1975-03-05", "4 March 1975", "1975-03-04"], "4 March 1975"),
        ("phone", ["555 867 0000", "(555) 867-5309", "+1 555 867 5309", "000-000-0000"], "(555) 867-5309"),
        ("mail", ["info@example.com", "info@example.com", "al@example.com"], "al@example.com"),
        ("id", [9, 10], 9),
        ("balance", ["5", "-5", "-5"], "-5"),
        ("note", ["-", "-", "moved"], "moved"),
    ],
)
def test_the_commonest_real_value_wins(column, values, winner):
    assert golden(**{column: values}) == (winner,)


@pytest.mark.parametrize(
    ("rule", "winner"),
    [
        ("commonest", "Bob"),
        ("longest", "Roberto"),
        ("first", "Rob"),
        ("last", "Bert"),
        ("latest by Seen", "Rob"),
        ("from web, SHOP, crm", "Bert"),
        ("from web", "Bob"),
    ],
)
def test_each_rule_passes_over_placeholders(rule, winner):
    rows = [
        ("not available", "2025-01-01", "web"),
        ("Rob", "01/02/2024", "crm"),
        ("Bob", "02/01/2024", "crm"),
        ("Roberto", None, "crm"),
        ("Bob", "soon", "crm"),
        ("Bert", "2023-12-31", "shop"),
        (None, "2026-01-01", "web"),
    ]
    columns = dict(zip(["name", "seen", "system"], map(list, zip(*rows, strict=True)), strict=True))
    assert golden({"name": rule}, {"seen": True}, **columns)[0] == winner
    assert golden({"*": rule}, {"seen": True}, **columns)[0] == winner


def test_an_address_is_never_put_together_from_two():
    columns = {
        "city": ["Springfield", "Springfield", "Ayr", None],
        "street": ["9 Elm St", "4 Oak Rd", "1 High Street", "1 High St."],
        "zip": ["11111", "11111", None, "22222"],
        "state": ["IL", "IL", None, None],
        "birth_city": ["Rome", "Rome", "Oslo", None],
    }
    assert golden(**columns) == ("Ayr", "1 High Street", "22222", None, "Rome")
    assert golden({"street": "first"}, **columns) == ("Springfield", "9 Elm St", "11111", "IL", "Rome")
    assert golden({"state": "commonest"}, **columns)[3] == "IL"


def test_swapped_names_do_not_become_one_name_twice():
    assert golden(name=["Tabitha", "Lee"], surname=["Lee", "Tabitha"]) == ("Tabitha", "Lee")
    assert golden(name=["Ali", "Ali", "Ali"], surname=["Ali", "Ali", "Alli"]) == ("Ali", "Ali")


def test_typed_cells_come_through_exactly():
    kinds = [pa.timestamp("ns", "Europe/Oslo"), pa.duration("ns"), pa.time64("ns"), pa.decimal256(50, 2), pa.date64()]
    cells = [1_000_000_001] * 3 + [Decimal("1" * 45), 86_400_000]
    rows = pa.record_batch([[7, 7], *map(pa.array, ([None, cell] for cell in cells), kinds)], list("eabcdf"))
    with open_engine() as engine:
        found = golden_records(engine, engine.load(rows.schema, [rows]), "e", survivorship(list("abcdf")))
        assert found.to_arrow() == pa.table(rows[1:])


def test_two_addresses_are_picked_apart():
    assert golden(
        billing_street=["A St", "B St", "B St"],
        billing_city=["Ayr", "Bath", None],
        shipping_street=["C St", "C St", "D St"],
        shipping_city=[None, "Cork", "Derry"],
    ) == ("B St", "Bath", "C St", "Cork")


@pytest.mark.parametrize(
    ("rules", "message"),
    [({"nme": "first"}, "Did you mean 'name'"), ({"name": "best"}, "no rule 'best'"), ({"*": "latest by x"}, "'x'")],
)
def test_a_wrong_rule_is_named(rules, message):
    with pytest.raises(AssayError, match=message):
        survivorship(["name"], rules)


@given(st.lists(st.tuples(st.integers(1, 5), st.sampled_from(["a", "b", "c", None]))))
def test_a_table_gets_what_counting_each_entity_gives(rows):
    expected = {
        entity: next(iter(Counter(cell for own, cell in rows if own == entity and cell).most_common()), [None])[0]
        for entity, _ in sorted(rows, key=lambda row: row[0])
    }
    schema = pa.schema([("entity", pa.int64()), ("row", pa.string())])
    batch = pa.RecordBatch.from_pylist([{"entity": entity, "row": cell} for entity, cell in rows], schema)
    with open_engine() as engine:
        found = golden_records(engine, engine.load(schema, [batch]), "entity", survivorship(["row"])).to_arrow()
    assert list(zip(*found.to_pydict().values(), strict=True)) == list(expected.items())
