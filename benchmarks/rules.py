"""20 rules on `lineitem` as a file, and 12 on a table in PostgreSQL.

Each is timed beside one hand-written query, and beside Soda Core where its command is named.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from harness import assay, cost, duckdb, race, tpch

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import PASSWORD, postgres_server, program

QUIET = {"SODA_CORE_TELEMETRY_ENABLED": "false"}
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


LINES = """CREATE TABLE {} AS SELECT n AS id, n % 50 AS quantity, (n % 900 + 9.5)::numeric(9, 2) AS price,
    0.08::numeric(4, 2) AS tax, 'open' AS state, DATE '2024-01-01' AS ordered, DATE '2024-01-01' + n % 30 AS shipped,
    md5(n::text) AS note, md5(n::text || 'a') || md5(n::text) AS comment FROM generate_series(1, {}) n"""
DATABASE_RULES = [
    *map(required, ["id", "ordered", "shipped"]),
    between("quantity", 0, 50),
    between("price", 0, 1000),
    between("tax", 0, 1),
    one_of("state", ["open", "paid"]),
    *map(check, ["tax <= price", "shipped >= ordered", "length(note) = 32", "id > 0", "quantity < id + 50"]),
]


def query(lineitem):
    """One scan, with the key counted as distinct pairs."""
    counts = [f"count_if({fails})" for _, fails, _ in RULES if fails]
    return f"SELECT {', '.join(counts)}, count(*) - count(DISTINCT (l_orderkey, l_linenumber)) FROM '{lineitem}'"


def soda_contract(dataset, rules):
    columns, checks = {}, []
    for number, (_, _, (column, soda)) in enumerate(rules):
        named = {kind: {**(keys or {}), "qualifier": f"rule{number}"} for kind, keys in soda.items()}
        (columns.setdefault(column, []) if column else checks).append(named)
    listed = [{"name": name, "checks": own} for name, own in columns.items()]
    return {"dataset": dataset, "columns": listed, "checks": checks}


def saved(folder, name, content, supplier=""):
    (path := Path(folder, name)).write_text(yaml.safe_dump(content).replace("{supplier}", str(supplier)))
    return path


def failures(command):
    (table,) = json.loads(subprocess.run(command, capture_output=True).stdout)["tables"]
    return tuple(rule["failed"] for rule in table["rules"])


def in_postgres(folder, rows, soda):
    rules = [*DATABASE_RULES[:-1], check("id % 1000 <> 0")]
    sql = f"SELECT {', '.join(f'count(*) FILTER (WHERE {fails})' for _, fails, _ in DATABASE_RULES)} FROM lines"
    passing = saved(folder, "passing.yaml", {"rules": [rule for rule, _, _ in DATABASE_RULES]})
    failing = saved(folder, "failing.yaml", {"rules": [rule for rule, _, _ in rules]})
    with postgres_server() as server:
        server.run(LINES.format("lines", rows), LINES.format("few_lines", rows // 100), "VACUUM ANALYZE")

        def ours(database, table, rules):
            return assay(
                "check", database.url(), "--table", table, "--rules", rules, "--rules-only", "--key", "id", "--json"
            )

        command = ours(server, "lines", passing)
        race("12 rules in PostgreSQL, beside one query", command, [program("psql"), "-XAt", server.url(), "-c", sql])
        assert [failures(command)] == server.run(sql), "the counts differ"
        print(f"| The same, with one rule that fails | {cost(ours(server, 'lines', failing), statuses=(1,))} | | |")
        if soda:
            login = {
                "host": "127.0.0.1",
                "port": server.port,
                "database": server.name,
                "user": "owner",
                "password": PASSWORD,
            }
            source = saved(folder, "source.yml", {"type": "postgres", "name": "shop", "connection": login})
            contract = saved(folder, "contract.yml", soda_contract(f"shop/{server.name}/public/lines", DATABASE_RULES))
            theirs = [soda, "contract", "verify", "-ds", source, "-c", contract]
            race("12 rules in PostgreSQL, beside Soda Core", command, theirs, env=QUIET)
        from in_database import Relay  # Late, because a child's peak memory starts at its parent's.

        for outcome, path in (("all rules pass", passing), ("one rule fails", failing)):
            for table, size in (("few_lines", rows // 100), ("lines", rows)):
                with Relay(server) as relay:
                    cost(ours(relay.database, table, path), statuses=(int(path == failing),))
                print(f"| Bytes that leave it for {size:,} rows, if {outcome} | {relay.sent:,} | | |")


def in_a_file(folder, scale, soda):
    lineitem, supplier = (tpch(scale) / f"{name}.csv" for name in ("lineitem", "supplier"))
    rules = saved(folder, "rules.yaml", {"rules": [rule for rule, _, _ in RULES]}, supplier)
    ours = assay("check", lineitem, "--rules", rules, "--rules-only", "--json")
    sql = query(lineitem).replace("{supplier}", str(supplier))
    race("20 rules, beside one query", ours, duckdb(sql), statuses=(0, 1))
    print(f"| 20 rules with `--memory 500MB` | {cost([*ours, '--memory', '500MB'], statuses=(1,))} | | |")
    if soda:
        source = saved(
            folder, "source.yml", {"type": "duckdb", "name": "tpch", "connection": {"database": str(lineitem)}}
        )
        contract = saved(folder, "contract.yml", soda_contract("tpch/main/lineitem", RULES), supplier)
        theirs = [soda, "contract", "verify", "-ds", source, "-c", contract]
        race("20 rules, beside Soda Core", ours, theirs, rounds=2, statuses=(1,), env=QUIET)

    import duckdb as database  # Last, because a child's peak memory starts at its parent's.

    assert failures(ours) == database.execute(sql).fetchone(), "the counts differ"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor; 0 leaves out the file")
    parser.add_argument("--rows", type=int, default=8_000_000, help="rows in PostgreSQL; 0 leaves it out")
    parser.add_argument("--soda", metavar="COMMAND", help="soda, in an environment with soda-duckdb and soda-postgres")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.rows:
            in_postgres(folder, arguments.rows, arguments.soda)
        if arguments.scale:
            in_a_file(folder, arguments.scale, arguments.soda)


if __name__ == "__main__":
    main()
