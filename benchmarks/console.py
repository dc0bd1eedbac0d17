"""The console's pages in a workspace of 5,000 tables and 100,000 runs, and the rows behind a value."""

import contextlib
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import httpx
from harness import assay, cost, duckdb

from assay import check, profile
from assay.workspace.model import Caller
from assay.workspace.service import Service
from assay.workspace.store.schema.runs import runs as run_table
from assay.workspace.store.schema.tables import history, metrics
from assay.workspace.tables.entries import RulesOrigin, check_entry, profile_entry
from assay.workspace.tables.history import add_history
from assay.workspace.tables.model import TablePart
from assay.workspace.upgrades import open_database

TABLES, RUNS = 5_000, 100_000
PASSWORD = "only for this benchmark"
TABLE = "source=lake&table=t0007.csv"
PAGES = {
    "Overview": "/",
    "Tables": "/tables",
    "Tables, searched and by name": "/tables?search=t1&order=name&start=500",
    "A source's tables": "/sources/lake?start=2500",
    "A table": f"/table?{TABLE}",
    "Its history": f"/table/history?{TABLE}",
    "Runs": "/runs",
    "Failed runs, far back": f"/runs?status=failed&before={RUNS // 10}",
    "A run": "/runs/77",
}


def fill(root):
    """Each run has left a profile and a check. One table in ten has a failing rule."""
    (lake := root / "lake").mkdir()
    for number in range(TABLES):
        (lake / f"t{number:04}.csv").write_text("id,city\n1,Oslo\n2,Oslo\n3,\n")
    (rules := root / "rules.yaml").write_text("rules: [{required: city}]")
    first = lake / "t0000.csv"
    profiled, passed, failed = (each.tables[0] for each in (profile(first), check(first), check(first, rules=rules)))
    database, now, chance = open_database(root / "home"), datetime.now(UTC), random.Random(1)
    service = Service(database, Caller("ada", "admin", is_local=True))
    service.add_user("ada", "admin", PASSWORD)
    service.add_source("lake", str(lake))
    shared = {"kind": "check", "user": "ada", "request": {}, "submitted": now, "started": now, "ended": now}
    for start in range(1, RUNS, TABLES):
        runs, entries = [], []
        for number in range(TABLES):
            table = TablePart("lake", f"t{number:04}.csv", None)
            runs.append({**shared, "name": table.table, "status": "succeeded" if number % 50 else "failed"})
            checked = replace(passed if number % 10 else failed, score=round(chance.uniform(80, 100), 1))
            origins = {None: RulesOrigin()} if checked.rules else {}
            entries += [profile_entry(table, profiled), check_entry(table, checked, origins)]
        with database.transaction() as connection:
            connection.execute(run_table.insert(), runs)
            # It is quicker to store a round as one run, and then to give each table its own.
            add_history(connection, start, entries)
            for stored in (history, metrics):
                connection.execute(stored.update().filter_by(run=start).values(run=start + stored.c.table - 1))
    database.close()
    for rows in (1_000, 1_000_000):
        query = f"SELECT i AS id, 'city ' || i % 40 AS city, i % 977 / 10 AS amount FROM range({rows}) AS r(i)"
        cost(duckdb(f"COPY ({query}) TO '{lake}/rows-{rows}.csv'"))


@contextlib.contextmanager
def signed_in(root):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("ASSAY_")}
    environment["ASSAY_HOME"], log = str(root / "home"), root / "log"
    with log.open("w") as file, subprocess.Popen(assay("serve", "--port", "0"), env=environment, stderr=file) as server:
        try:
            while not (address := re.search(r"http://[\d.:]+\d", log.read_text())):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            with httpx.Client(base_url=address[0], trust_env=False, timeout=120) as browser:
                browser.post("/sign-in", data={"name": "ada", "password": PASSWORD})
                yield browser
        finally:
            server.terminate()


def milliseconds(browser, address):
    """Until the page is whole."""
    start = time.perf_counter()
    while "data-busy" in browser.get(address).raise_for_status().text:
        time.sleep(0.1)
    return 1000 * (time.perf_counter() - start)


def main():
    with tempfile.TemporaryDirectory() as folder:
        fill(root := Path(folder))
        with signed_in(root) as browser:
            print("| Page | First | Then (median of 7) |\n|---|---|---|")
            for name, address in PAGES.items():
                first, *later = (milliseconds(browser, address) for _ in range(8))
                print(f"| {name} | {first:,.0f} ms | {statistics.median(later):,.0f} ms |", flush=True)
            if f"{TABLES:,}" not in browser.get("/").text:
                sys.exit("The overview does not count the tables, so these times mean nothing.")
            for rows in (1_000, 1_000_000):
                table = f"rows-{rows}.csv"
                browser.post("/api/sources/lake/analyses", json={"tables": [table]}, auth=("ada", PASSWORD))
                milliseconds(browser, page := f"/table?source=lake&table={table}")
                link = re.search(r'href="([^"]+column=1&amp;pick=values[^"]+)"', browser.get(page).text)[1]
                first, *later = (milliseconds(browser, link.replace("&amp;", "&")) for _ in range(8))
                print(f"| Rows behind a value, of {rows:,} | {first:,.0f} ms | {statistics.median(later):,.0f} ms |")


if __name__ == "__main__":
    main()
