"""Ingestion from PostgreSQL into Delta, beside dlt.

    python benchmarks/ingest.py DLT_PYTHON [--rows 2000000] [--tables 300] [--large]

DLT_PYTHON is that of an environment with `dlt[deltalake,sql_database,filesystem]`, connectorx and `psycopg[binary]`.
"""

import argparse
import itertools
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import assay, cost

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import postgres_server
from serving import Server, wait_for

DLT = """
import sys, dlt
from dlt.sources.sql_database import sql_database
url, folder, backend = sys.argv[1:]
pipeline = dlt.pipeline("peer", pipelines_dir=f"{folder}/work", destination=dlt.destinations.filesystem(folder))
source = sql_database(url, backend=backend, chunk_size=100_000)
# In parallel, the pyarrow backend opens a connection for every table, which is more than PostgreSQL allows.
pipeline.run(source.parallelize() if backend == "connectorx" else source, table_format="delta")
"""
DLT_SETTINGS = {"RUNTIME__DLTHUB_TELEMETRY": "false", "RUNTIME__LOG_LEVEL": "ERROR", "EXTRACT__NEXT_ITEM_MODE": "fifo"}
BY_WATERMARK = {"name": "orders", "mode": "watermark", "key": "id", "watermark": "updated_at"}
CYCLES = {
    "watermark": BY_WATERMARK,
    "watermark with deletes": {**BY_WATERMARK, "deletes": True},
    "log": {"name": "orders", "mode": "log", "key": "id"},
}


def orders(name, rows):
    return [
        f"""CREATE TABLE {name} AS SELECT n::bigint AS id, (hashint4(n) & 1048575) AS customer_id,
            (ARRAY['open', 'paid', 'sent', 'returned'])[1 + (hashint4(n + 1) & 3)] AS state,
            ((hashint4(n + 2) & 1048575) / 100.0)::numeric(12, 2) AS amount, md5(n::text) AS reference,
            timestamptz '2024-01-01 00:00Z' + n * interval '1.001 second' AS updated_at
            FROM generate_series(1, {rows}) n""",
        f"ALTER TABLE {name} ADD PRIMARY KEY (id)",
        f"CREATE INDEX ON {name} (updated_at)",
    ]


class Bench:
    def __init__(self, folder, dlt_python, rounds):
        self.folder, self.dlt_python, self.rounds, self.numbers = folder, dlt_python, rounds, itertools.count()
        os.environ["ASSAY_HOME"] = str(folder / "home")

    def group(self, database, tables):
        """The name of a new group."""
        name = f"g{next(self.numbers)}"
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps({"name": name, "source": name, "tables": tables}))
        cost(assay("source", "add", name, database.url()))
        cost(assay("ingest", "add", path))
        return name

    def dlt(self, database, backend):
        shutil.rmtree(folder := self.folder / "dlt", ignore_errors=True)
        return cost([self.dlt_python, "-c", DLT, database.url(), folder, backend], env=DLT_SETTINGS)

    def race(self, work, database, tables):
        """Only the first round tries both of dlt's backends."""
        ours, peers, backends = [], [], ["connectorx", "pyarrow"]
        for _ in range(self.rounds):
            ours.append(cost(assay("ingest", "run", self.group(database, tables))))
            peers += [(self.dlt(database, backend), backend) for backend in backends]
            backends = [min(peers)[1]]
        best, (peer, backend) = min(ours), min(peers)
        print(f"| {work} | {best} | {peer} ({backend}) | {best.seconds / peer.seconds:.2f} × |", flush=True)

    def cycles(self, database, rows, server):
        def by_command(name):
            return cost(assay("ingest", "run", name)).seconds

        def on_server(name):
            """From its submission to its end, as a schedule or the console has it."""
            run = client.run_group(name)
            ended = wait_for(lambda: (now := client.get_run(run.id)).ended and now)
            assert ended.status == "succeeded", ended.error
            return (ended.ended - ended.submitted).total_seconds()

        client = server.client()
        print("\n| 0.1% of rows changed | Command: load, cycle | Ratio | On a server | Ratio |\n" + "|---" * 5 + "|")
        change = f"UPDATE orders SET amount = amount + 1, updated_at = now() WHERE id > {rows * 0.99} AND id % 10 = 0"
        for mode, table in CYCLES.items():
            cells = []
            for seconds in (by_command, on_server):
                load, cycles = seconds(name := self.group(database, [table])), []
                for _ in range(self.rounds):
                    database.run(change)
                    cycles.append(seconds(name))
                client.remove_group(name)
                cells.append(f"{load:.2f} s, {min(cycles):.2f} s | {min(cycles) / load:.2f} ×")
            print(f"| {mode} | {' | '.join(cells)} |", flush=True)

    def large(self, database, rows):
        command = assay("ingest", "run", name := self.group(database, [CYCLES["watermark with deletes"]]))
        print(f"\n{rows:,} rows. Load: {cost(command)}.", flush=True)
        database.run(f"DELETE FROM orders WHERE id = {rows}")
        database.run(f"UPDATE orders SET state = 'late', updated_at = now() WHERE id > {rows * 0.999}")
        print(f"Cycle with a deletion: {cost(command)}.", flush=True)
        print(f"Verify: {cost(assay('ingest', 'verify', name))}.", flush=True)
        database.run("ALTER TABLE orders ADD COLUMN note text DEFAULT 'none'")
        print(f"Cycle that changes every row: {cost(command)}.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dlt_python")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--large", action="store_true", help="only measure memory at ten times the rows")
    options = parser.parse_args()

    with postgres_server() as server, tempfile.TemporaryDirectory() as folder:

        def filled(*tables):
            (database := server.new()).run(*(line for table in tables for line in orders(*table)), "VACUUM ANALYZE")
            return database

        bench, names = Bench(Path(folder), options.dlt_python, options.rounds), [f"t{n}" for n in range(options.tables)]
        if options.large:
            bench.large(filled(("orders", 10 * options.rows)), 10 * options.rows)
            return
        print("| Work | Assay | dlt | Ratio |\n|---|---|---|---|")
        bench.race(f"{len(names)} tables of 200 rows", filled(*((name, 200) for name in names)), names)
        bench.race(f"A table of {options.rows:,} rows", one := filled(("orders", options.rows)), ["orders"])
        (assay_server := Server(Path(folder))).add_admin()
        with assay_server.running():
            bench.cycles(one, options.rows, assay_server)


if __name__ == "__main__":
    main()
