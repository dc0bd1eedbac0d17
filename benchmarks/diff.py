"""`assay diff` on two copies of `lineitem`, and on two PostgreSQL servers, beside one join, datacompy and reladiff."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from harness import assay, cost, duckdb, from_query, race, tpch

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from in_database import Relay
from servers import postgres_server

KEY = ["l_orderkey", "l_linenumber"]
DATACOMPY = f"""import sys, polars
from datacompy.polars import PolarsCompare
print(PolarsCompare(*map(polars.read_parquet, sys.argv[1:]), {KEY}).report())"""
LINES = """CREATE TABLE lines AS SELECT n AS id, n % 50 AS quantity, (n % 900 + 9.5)::numeric(9, 2) AS price,
    timestamp '2024-01-01' + n * interval '1 second' AS placed, md5(n::text) AS note FROM generate_series(1, {}) n"""
CHANGED = 10


def result_of(command):
    (table,) = json.loads(subprocess.run(command, capture_output=True).stdout)["tables"]
    return table


def in_files(scale, peers):
    lineitem = tpch(scale) / "lineitem.csv"
    left = from_query(f"lineitem-{scale:g}.parquet", f"FROM '{lineitem}'")

    def shuffled(name, change):
        sql = f"SELECT * REPLACE ({change}) FROM '{left}' ORDER BY hash({', '.join(KEY)})"
        return from_query(f"lineitem-{scale:g}-{name}.parquet", sql)

    few = shuffled("few", "if(l_orderkey % 1000 = 1, 'changed', l_comment) AS l_comment")
    every = shuffled("every", "l_shipdate + 1 AS l_shipdate")
    with lineitem.open() as file:
        names = file.readline().strip().split(",")

    def join(one, other):
        counts = ", ".join(f"count_if(a.{name} IS DISTINCT FROM b.{name})" for name in names)
        return duckdb(f"SELECT {counts} FROM '{one}' a FULL JOIN '{other}' b USING ({', '.join(KEY)})")

    ours = assay("diff", left, few, "--key", ",".join(KEY), "--json")
    race("A few changes, beside one join", ours, join(left, few), statuses=(0, 1))
    race("The same without `--key`", assay("diff", left, few, "--json"), join(left, few), statuses=(0, 1))
    race("Every row changed", assay("diff", left, every, "--json"), join(left, every), rounds=2, statuses=(0, 1))
    race("CSV against Parquet", assay("diff", lineitem, few, "--json"), join(lineitem, few), rounds=2, statuses=(0, 1))
    if peers:
        theirs = [peers / "python", "-c", DATACOMPY, left, few]
        race("A few changes, beside datacompy on Polars", ours, theirs, rounds=2, statuses=(0, 1))
    print(f"| A few changes, with `--memory 500MB` | {cost([*ours, '--memory', '500MB'], statuses=(1,))} | | |")


def in_postgres(rows, peers):
    with postgres_server() as left, postgres_server() as right:
        for server in (left, right):
            server.run(LINES.format(rows), "ALTER TABLE lines ADD PRIMARY KEY (id)")
        right.run(f"UPDATE lines SET price = price + 1 WHERE id % {rows // CHANGED} = 77")
        for server in (left, right):
            server.run("VACUUM ANALYZE")
        if peers:
            theirs = [peers / "reladiff", left.url(), "lines", right.url(), "lines", "-k", "id", "-c", "%", "-j", "2"]
            ours = assay("diff", left.url(), right.url(), "--json")
            race("Two PostgreSQL servers, beside reladiff", ours, theirs, rounds=2, statuses=(0, 1))
        with Relay(left) as one, Relay(right) as other:
            table = result_of(assay("diff", one.database.url(), other.database.url(), "--json"))
        assert table["changed"] == CHANGED, table
        share = table["fetched_rows"] / (2 * rows)
        print(
            f"| What leaves them | {table['fetched_rows']:,} rows ({share:.2%}), {one.sent + other.sent:,} bytes | | |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor; 0 leaves out the files")
    parser.add_argument("--rows", type=int, default=5_000_000, help="rows in PostgreSQL; 0 leaves it out")
    parser.add_argument("--peers", type=Path, metavar="BIN", help="the programs of an environment with both peers")
    arguments = parser.parse_args()
    if arguments.scale:
        in_files(arguments.scale, arguments.peers)
    if arguments.rows:
        in_postgres(arguments.rows, arguments.peers)


if __name__ == "__main__":
    main()
