"""`assay run` beside a hand-written DuckDB COPY, and ten analysers beside `assay profile`."""

import json
import tempfile
from pathlib import Path

from harness import assay, cost, duckdb, race, tpch

CHANGES = [
    {"use": "change-case", "columns": "l_shipmode", "case": "lower"},
    {"use": "replace", "columns": "l_shipinstruct", "find": " ", "with": "_"},
    {"use": "trim", "columns": "l_comment"},
]
COPY = """
    COPY (
        SELECT * REPLACE (
            lower(l_shipmode) AS l_shipmode, replace(l_shipinstruct, ' ', '_') AS l_shipinstruct,
            trim(l_comment) AS l_comment
        )
        FROM read_csv('{source}', all_varchar = true)
    ) TO '{target}'
"""
ANALYSERS = [
    {"use": "measure-text", "columns": ["l_shipinstruct", "l_shipmode", "l_comment"]},
    {"use": "measure-numbers", "columns": ["l_quantity", "l_extendedprice", "l_discount"]},
    {"use": "measure-dates", "columns": ["l_shipdate", "l_receiptdate"]},
    {"use": "count-values", "columns": ["l_shipmode", "l_returnflag"]},
    {"use": "count-patterns", "columns": ["l_extendedprice", "l_shipdate"]},
    {"use": "count-dates", "columns": "l_commitdate", "per": "month"},
    {"use": "count-repeats", "columns": "l_orderkey"},
    {"use": "count-scripts", "columns": "l_shipinstruct"},
    {"use": "count-expected", "columns": "l_linestatus", "values": ["O", "F"]},
    {"use": "count-complete", "columns": ["l_partkey", "l_suppkey"]},
]


def job(folder, name, source, steps):
    (path := folder / f"{name}.yaml").write_text(
        json.dumps({"steps": [{"use": "read", "source": str(source)}, *steps]})
    )
    return assay("run", path, "--json")


with tempfile.TemporaryDirectory() as scratch:
    folder, lineitem = Path(scratch), tpch(1) / "lineitem.csv"
    cleansing = [*CHANGES, {"use": "write", "to": "ours.csv"}]
    peer = duckdb(COPY.format(source=lineitem, target=folder / "peer.csv"))
    race("Change three columns of `lineitem`, beside `COPY`", job(folder, "copy", lineitem, cleansing), peer)
    print(f"| The same on a tenth of it | {cost(job(folder, 'tenth', tpch(0.1) / 'lineitem.csv', cleansing))} | | |")
    race(
        "Ten analysers, beside the profile",
        job(folder, "ten", lineitem, ANALYSERS),
        assay("profile", lineitem, "--json"),
    )
