"""Makes build/demo anew: a workspace with the example data, for the console. No other workspace is touched."""

import os
import shlex
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

from assay.workspace.connect import connect
from assay.workspace.service import Service
from assay.workspace.worker.worker import Worker

HERE = Path(__file__).resolve().parent
ASSAY = Path(sys.executable).with_name("assay")
DEMO = HERE.parent.parent / "build" / "demo"
HOME, SHOP, EXPORTS = DEMO / "workspace", DEMO / "shop", DEMO / "exports"
RULES = {
    "customers.csv": "rules:\n  - unique: customer_id\n  - required: email\n",
    "orders.csv": "rules:\n  - unique: order_id\n  - {name: Something is ordered, check: quantity > 0}\n",
    "people.csv": "rules:\n  - unique: id\n",
}
SALES = ["customers.csv", "orders.csv"]
DELIVERIES = (0.6, 0.8, 1)
"""The files grow to these shares of their lines, which gives those of the sales a history."""


def deliver(share):
    for name in RULES:
        lines = (HERE.parent / name).read_bytes().splitlines(keepends=True)
        (SHOP / name).write_bytes(b"".join(lines[: round(share * len(lines))]))


def finish(workspace, *runs):
    for run in runs:
        while not (now := workspace.get_run(run.id)).ended:
            time.sleep(0.05)
        if now.status != "succeeded":
            sys.exit(f"{now.name}: {now.error}")


def fill(workspace):
    for folder, description in ((SHOP, "The example files"), (EXPORTS, "What the job and the table group write")):
        folder.mkdir()
        workspace.add_source(folder.name, str(folder), description=description)
    for table, text in RULES.items():
        workspace.set_table_rules("shop", table, text)
    workspace.add_group((HERE / "group.yaml").read_text(encoding="utf-8"))
    job = workspace.add_job((HERE / "job.yaml").read_text(encoding="utf-8"))
    workspace.set_schedule(job.name, "0 6 * * 1-5")

    # A local caller's runs wait for their command. These go to the worker, which loads its libraries only once.
    shared = Service(workspace.database, replace(workspace.caller, is_local=False))
    for share in DELIVERIES:
        deliver(share)
        ingestion = [shared.run_group("sales")] if share in DELIVERIES[-2:] else []
        finish(shared, *ingestion, *shared.analyse_tables("shop", SALES))
    finish(
        shared,
        shared.load_hub("people", "shop/people.csv", "crm", "id"),
        *shared.analyse_tables("shop", ["people.csv"]),
        shared.search_keys("shop", SALES),
        shared.submit_job(job.name),
    )


def main():
    for name in [name for name in os.environ if name.startswith("ASSAY_")]:
        del os.environ[name]
    os.environ["ASSAY_HOME"] = str(HOME)
    if DEMO.exists():
        shutil.rmtree(DEMO)
    worker = Worker((workspace := connect()).database, slots=2)
    worker.start()
    try:
        fill(workspace)
    finally:
        worker.stop()

    home, command = (shlex.quote(os.path.relpath(path)) for path in (HOME, ASSAY))
    print("\nTo see the example data in the console, run this and open the link that it prints:\n")
    print(f"    ASSAY_HOME={home} ASSAY_DATABASE_URL= {command} serve\n")


if __name__ == "__main__":
    main()
