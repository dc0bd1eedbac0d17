"""`assay profile` beside DuckDB's SUMMARIZE, and beside ydata-profiling where a Python that has it is named."""

import argparse
import shutil
import sys
import tempfile

from harness import DATA, assay, cost, duckdb, from_query, race, tpch

DISK_PER_SCALE = 2.5 * 10**9
MIXED = (
    "hash(i, {n}) % 100000",
    "printf('%.2f', hash(i, {n}) % 10000 / 100)",
    "['red', 'green', 'blue', NULL][1 + (hash(i, {n}) % 4)::INT]",
    "DATE '2024-01-01' + (hash(i, {n}) % 366)::INT",
)
ALL_DIFFERENT = """
    SELECT i AS id, md5(i::TEXT)::UUID AS token, printf('user%x@example.org', hash(i) >> 24) AS email,
        hash(i, 1) / 2 ** 64 AS reading
    FROM range({rows}) AS numbers(i)
"""
YDATA = """
import sys, pandas, ydata_profiling
ydata_profiling.ProfileReport(pandas.read_csv(sys.argv[1]), minimal=True, progress_bar=False).to_json()
"""


def mixed(columns, rows):
    cells = ", ".join(f"{MIXED[n % 4].format(n=n)} AS c{n}" for n in range(columns))
    return from_query(f"mixed-{columns}-{rows}.csv", f"SELECT {cells} FROM range({rows}) AS numbers(i)")


def profile(path, *options):
    return assay("profile", path, "--json", *options)


def under_limit(scale, memory):
    DATA.mkdir(parents=True, exist_ok=True)
    for folder in (DATA, tempfile.gettempdir()):
        if shutil.disk_usage(folder).free < (needed := DISK_PER_SCALE * scale):
            sys.exit(f"Scale {scale:g} needs {needed / 10**9:.0f} GB free in {folder}, for the data and what spills.")
    lineitem = tpch(scale) / "lineitem.csv"
    work = f"`lineitem` at scale {scale:g} with `--memory {memory}`"
    race(work, profile(lineitem, "--memory", memory), duckdb(f"SUMMARIZE FROM '{lineitem}'"), rounds=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor")
    parser.add_argument("--ydata", metavar="PYTHON", help="the Python of an environment with ydata-profiling")
    parser.add_argument("--memory", metavar="SIZE", help="only `lineitem`, once, under this limit: 4GB at scale 10")
    arguments = parser.parse_args()
    scale, rows = arguments.scale, int(1_500_000 * arguments.scale)
    if arguments.memory:
        under_limit(scale, arguments.memory)
        return
    lineitem, tenth = tpch(scale) / "lineitem.csv", tpch(scale / 10) / "lineitem.csv"

    for work, path in {
        "`lineitem` as CSV": lineitem,
        "`lineitem` as Parquet": from_query(f"lineitem-{scale:g}.parquet", f"FROM '{lineitem}'"),
        "1,000 columns × 2,000 rows": mixed(1_000, 2_000),
        "All values different": from_query(f"different-{rows}.csv", ALL_DIFFERENT.format(rows=rows)),
    }.items():
        race(work, profile(path), duckdb(f"SUMMARIZE FROM '{path}'"))
    race("1,000 rows, beside imports", profile(mixed(12, 1_000)), [sys.executable, "-c", "import duckdb, pyarrow"])
    race("`lineitem`, beside a tenth of it", profile(lineitem), profile(tenth))
    print(f"| `lineitem` with `--memory 500MB` | {cost(profile(lineitem, '--memory', '500MB'))} | | |")
    if arguments.ydata:
        peer = [arguments.ydata, "-c", YDATA, tenth]
        race(
            "A tenth, beside ydata-profiling", profile(tenth), peer, rounds=1, env={"YDATA_PROFILING_NO_ANALYTICS": "1"}
        )


if __name__ == "__main__":
    main()
