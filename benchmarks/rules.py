"""20 rules on `lineitem`, beside one hand-written DuckDB query, and beside Soda Core where its command is named."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import duckdb as database
import yaml
from harness import assay, cost, duckdb, race, tpch

MODES = ["AIR", "FOB", "MAIL", "RAIL", "SHIP", "TRUCK"]


def required(column):
    return {"required": column}, f"{column} IS NULL", (column, {"missing": None})


def between(column, low, high):
    soda = {"invalid": {"valid_min": low, "valid_max": high}}
    return {"column": column, "min": low, "max": high}, f"{column} NOT BETWEEN {low} AND {high}", (column, soda)


def one_of(column, values):
    soda = {"invalid": {"valid_values": values}}
    return {"column": column, "in": values}, f"{column} NOT IN {tuple(values)}", (column, soda)


def check(sql):
    return {"check": sql}, f"NOT ({sql})", (None, {"failed_rows": {"expression": f"NOT ({sql})"}})


RULES = [
    required("l_orderkey"),
    required("l_shipdate"),
    required("l_comment"),
    between("l_quantity", 1, 49),
    between("l_discount", 0, 0.1),
    between("l_tax", 0, 0.08),
    between("l_linenumber", 1, 7),
    one_of("l_returnflag", ["A", "N", "R"]),
    one_of("l_linestatus", ["F", "O"]),
    one_of("l_shipmode", MODES),
    check("l_extendedprice > 0"),
    check("l_extendedprice * (1 - l_discount) < 100000"),
    check("l_receiptdate > l_shipdate"),
    check("l_commitdate >= DATE '1992-02-01'"),
    (
        {"column": "l_shipinstruct", "matches": "[A-Z ]+"},
        "NOT regexp_full_match(l_shipinstruct, '[A-Z ]+')",
        ("l_shipinstruct", {"invalid": {"valid_format": {"name": "capitals", "regex": "^[A-Z ]+$"}}}),
    ),
    (
        {"column": "l_comment", "length": {"max": 42}},
        "length(l_comment) > 42",
        ("l_comment", {"invalid": {"valid_max_length": 42}}),
    ),
    (
        {"check": "l_returnflag = 'N'", "where": "l_linestatus = 'O'"},
        "l_linestatus = 'O' AND l_returnflag <> 'N'",
        (None, {"failed_rows": {"expression": "l_linestatus = 'O' AND l_returnflag <> 'N'"}}),
    ),
    (
        {"column": "l_partkey", "min": 1},
        "l_partkey < 1",
        ("l_partkey", {"invalid": {"valid_min": 1}}),
    ),
    (
        {"column": "l_suppkey", "references": {"source": "{supplier}", "column": "s_suppkey"}},
        "l_suppkey NOT IN (SELECT s_suppkey FROM '{supplier}')",
        (None, {"failed_rows": {"expression": "l_suppkey NOT IN (SELECT s_suppkey FROM '{supplier}')"}}),
    ),
    (
        {"unique": ["l_orderkey", "l_linenumber"]},
        None,
        (None, {"duplicate": {"columns": ["l_orderkey", "l_linenumber"]}}),
    ),
]


def query(lineitem):
    """One scan, with the key counted as distinct pairs."""
    counts = [f"count_if({fails})" for _, fails, _ in RULES if fails]
    return f"SELECT {', '.join(counts)}, count(*) - count(DISTINCT (l_orderkey, l_linenumber)) FROM '{lineitem}'"


def soda_contract():
    columns, checks = {}, []
    for number, (_, _, (column, soda)) in enumerate(RULES):
        named = {kind: {**(keys or {}), "qualifier": f"rule{number}"} for kind, keys in soda.items()}
        (columns.setdefault(column, []) if column else checks).append(named)
    listed = [{"name": name, "checks": own} for name, own in columns.items()]
    return {"dataset": "tpch/main/lineitem", "columns": listed, "checks": checks}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor")
    parser.add_argument("--soda", metavar="COMMAND", help="the soda command of an environment with soda-duckdb")
    arguments = parser.parse_args()
    lineitem, supplier = (tpch(arguments.scale) / f"{name}.csv" for name in ("lineitem", "supplier"))

    with tempfile.TemporaryDirectory() as folder:

        def saved(name, content):
            (path := Path(folder, name)).write_text(yaml.safe_dump(content).replace("{supplier}", str(supplier)))
            return path

        rules = saved("rules.yaml", {"rules": [rule for rule, _, _ in RULES]})
        ours = assay("check", lineitem, "--rules", rules, "--rules-only", "--json")
        sql = query(lineitem).replace("{supplier}", str(supplier))
        race("20 rules, beside one query", ours, duckdb(sql), statuses=(0, 1))
        print(f"| 20 rules with `--memory 500MB` | {cost([*ours, '--memory', '500MB'], statuses=(1,))} | | |")
        if arguments.soda:
            source = saved("source.yml", {"type": "duckdb", "name": "tpch", "connection": {"database": str(lineitem)}})
            soda = [arguments.soda, "contract", "verify", "-ds", source, "-c", saved("contract.yml", soda_contract())]
            quiet = {"SODA_CORE_TELEMETRY_ENABLED": "false"}
            race("20 rules, beside Soda Core", ours, soda, rounds=2, statuses=(1,), env=quiet)

        # Last, because a child's peak memory starts at its parent's.
        (table,) = json.loads(subprocess.run(ours, capture_output=True).stdout)["tables"]
        assert tuple(rule["failed"] for rule in table["rules"]) == database.execute(sql).fetchone(), "the counts differ"


if __name__ == "__main__":
    main()
