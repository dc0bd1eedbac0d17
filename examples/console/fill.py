"""Makes build/demo anew: a workspace with the example data, for the console. No other workspace is touched."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from assay.workspace.connect import connect
from assay.workspace.worker import run_here

HERE = Path(__file__).resolve().parent
ASSAY = Path(sys.executable).with_name("assay")
DEMO = HERE.parent.parent / "build" / "demo"
HOME, SHOP, EXPORTS = DEMO / "workspace", DEMO / "shop", DEMO / "exports"
RULES = {
    "customers.csv": "rules:\n  - unique: customer_id\n  - required: email\n",
    "orders.csv": "rules:\n  - unique: order_id\n  - {name: Something is ordered, check: quantity > 0}\n",
    "people.csv": "rules:\n  - unique: id\n",
}
DELIVERIES = (0.4, 0.6, 0.8, 1)
"""The files grow to these shares of their lines, which gives each table a history."""


def assay(*arguments):
    subprocess.run([ASSAY, *arguments], check=True, stdout=subprocess.DEVNULL)


def deliver(share):
    for name in RULES:
        lines = (HERE.parent / name).read_bytes().splitlines(keepends=True)
        (SHOP / name).write_bytes(b"".join(lines[: round(share * len(lines))]))


def finish(workspace, runs):
    for run in run_here(workspace, runs):
        if run.status != "succeeded":
            sys.exit(f"{run.name}: {run.error}")


def main():
    for name in [name for name in os.environ if name.startswith("ASSAY_")]:
        del os.environ[name]
    os.environ["ASSAY_HOME"] = str(HOME)
    if DEMO.exists():
        shutil.rmtree(DEMO)
    for folder, description in ((SHOP, "The example files"), (EXPORTS, "What the job and the table group write")):
        folder.mkdir(parents=True)
        assay("source", "add", folder.name, folder, "--description", description)
    assay("ingest", "add", HERE / "group.yaml")

    # A table's own rules and analyses are the console's, and have no command.
    workspace = connect()
    for table, text in RULES.items():
        workspace.set_table_rules("shop", table, text)
    for share in DELIVERIES:
        deliver(share)
        finish(workspace, workspace.analyse_tables("shop", list(RULES)))
        if share in DELIVERIES[-2:]:
            assay("ingest", "run", "sales")
    finish(workspace, [workspace.search_keys("shop", ["customers.csv", "orders.csv"])])

    assay("job", "add", HERE / "job.yaml")
    assay("schedule", "set", "Cleanse customers", "0 6 * * 1-5")
    assay("job", "execute", "--j", "Cleanse customers", "--w", "true")
    assay("hub", "load", "people", "shop/people.csv", "--system", "crm", "--id", "id")

    home, command = (shlex.quote(os.path.relpath(path)) for path in (HOME, ASSAY))
    print("\nTo see the example data in the console, run this and open the link that it prints:\n")
    print(f"    ASSAY_HOME={home} ASSAY_DATABASE_URL= {command} serve\n")


if __name__ == "__main__":
    main()
