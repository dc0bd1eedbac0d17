import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import ASSAY
from relations.schemas import STYLES, generated

import assay


def links(result):
    return {(link.table, "+".join(link.columns), link.references) for link in result.foreign_keys}


def keys_of(folder, options=None, **tables):
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
    return assay.keys(folder, **options or {})


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("style", STYLES)
def test_every_link_of_a_schema_is_found_and_no_other(tmp_path, style, seed):
    schema = generated(style, seed)
    assert links(assay.keys(schema.write(tmp_path))) - schema.hard == schema.links


def test_tpch(tmp_path):
    subprocess.run([Path(ASSAY).with_name("tpchgen-cli"), "csv", "-s", "0.01"], cwd=tmp_path, check=True)
    result = assay.keys(tmp_path)
    assert {table.name: table.keys[0] for table in result.tables}["lineitem"] == ["l_orderkey", "l_linenumber"]
    assert links(result) == {
        ("nation", "n_regionkey", "region"),
        ("supplier", "s_nationkey", "nation"),
        ("customer", "c_nationkey", "nation"),
        ("partsupp", "ps_partkey", "part"),
        ("partsupp", "ps_suppkey", "supplier"),
        ("orders", "o_custkey", "customer"),
        ("lineitem", "l_orderkey", "orders"),
        ("lineitem", "l_partkey", "part"),
        ("lineitem", "l_suppkey", "supplier"),
        ("lineitem", "l_partkey+l_suppkey", "partsupp"),
    }


IDS = list(range(10, 50))


@pytest.mark.parametrize(
    ("parent", "child"),
    [
        (IDS, [f"{n}.0" for n in IDS]),
        (IDS, [float(n) for n in IDS]),
        (pa.array(IDS, pa.uint8()), pa.array(IDS).cast(pa.decimal128(30, 8))),
        ([*map(str, IDS), *(f"X{n}" for n in IDS)], IDS),
        ([str(10**20 + n) for n in IDS], [f"{10**20 + n}.00" for n in IDS]),
    ],
)
def test_values_compare_typed(tmp_path, parent, child):
    result = keys_of(tmp_path, shops={"id": parent}, sales={"shop_id": pa.concat_arrays([pa.array(child)] * 2)})
    assert [(link.columns, link.coverage) for link in result.foreign_keys] == [(["shop_id"], 1)]


def test_orphans_are_counted_and_located_and_missing_cells_are_none(tmp_path):
    cells = ["77", None, "N/A", "oops", *map(str, IDS), "77", " "]
    (link,) = keys_of(tmp_path, shops={"id": [*IDS, 10]}, sales={"shop_id": cells + cells[4:44]}).foreign_keys
    assert (link.checked, link.coverage) == (83, 80 / 83)
    assert vars(link.orphans) == {"count": 3, "rows": [1, 4, 45], "examples": [["77"], ["oops"]], "keys": []}


def test_a_table_refers_to_itself_by_two_columns(tmp_path):
    staff = [(firm, 10 * firm + n, 10 * firm + n // 3 if n else None) for firm in range(6) for n in range(25)]
    result = keys_of(tmp_path, staff=dict(zip(["firm_id", "person_no", "boss"], zip(*staff, strict=True), strict=True)))
    assert [(link.columns, link.to) for link in result.foreign_keys] == [
        (["firm_id", "boss"], ["firm_id", "person_no"])
    ]


def card(n):
    body = f"411111{n * 7919:09}"
    total = sum(sum(divmod(int(digit) * (2 - at % 2), 10)) for at, digit in enumerate(body))
    return f"{body}{-total % 10}"


@pytest.mark.parametrize(
    ("options", "shown"),
    [({}, [["*" * 12 + card(99)[-4:]]]), ({"show_sensitive": True}, [[card(99)]]), ({"values": False}, [])],
)
def test_examples_are_private(tmp_path, options, shown):
    cards = [card(n) for n in IDS]
    result = keys_of(tmp_path, options, cards={"number": [*cards, cards[0]]}, uses={"card": [*cards * 2, card(99)]})
    assert result.foreign_keys[0].orphans.examples == shown
    everything = result.to_json() + result.to_html() + str(result)
    assert (cards[0] in everything) == ("show_sensitive" in options)


def test_two_links_of_a_long_table_may_both_have_orphans(tmp_path):
    ids = [f"K{n:03}" for n in range(100)]
    used = ids * 170 + ["K999"]
    parents = {name: {f"{name}_id": ids} for name in ("shop", "item")}
    result = keys_of(tmp_path, sale={"shop_id": used, "item_id": used[::-1]}, **parents)
    assert [link.orphans.examples for link in result.foreign_keys] == [[["K999"]], [["K999"]]]
