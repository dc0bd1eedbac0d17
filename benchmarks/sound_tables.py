"""Exports the real tables of `fitting_tables.txt` or `unseen_tables.txt` as CSV files, for `planting.py`.

The packages of the first come from `pip install --no-deps --target PACKAGES -r benchmarks/fitting_packages.txt`.
"""

import argparse
import json
import random
from pathlib import Path

import pandas as pd

ROWS = (400, 700, 1000, 2000)
"""A table is cut to one of these lengths, so that the model meets small tables and larger ones."""
COLUMNS = 16


def read(path):
    if path.suffix == ".compress":
        return pd.read_pickle(path, compression="xz").drop(columns="rownames", errors="ignore").convert_dtypes()
    if path.suffix in (".pq", ".parquet"):
        return pd.read_parquet(path)
    if path.suffix == ".json":
        records = json.loads(path.read_bytes())
        table = pd.DataFrame(list(records.values()) if isinstance(records, dict) else records, dtype=object)
        return table.drop(columns=[name for name in table if isinstance(table[name][0], list)])
    separator = "\t" if path.suffix == ".tsv" else ","
    return pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False, na_values=["NA"], nrows=20_000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the list of the tables")
    parser.add_argument("packages", type=Path, help="the folder into which the packages were installed")
    parser.add_argument("sound", type=Path, help="the folder to write")
    options = parser.parse_args()
    options.sound.mkdir(parents=True, exist_ok=True)
    _, *files = options.tables.read_text().splitlines()
    for file in files:
        table, r = read(options.packages / file), random.Random(file)
        rows = min(r.choice(ROWS), len(table))
        first = r.randint(0, len(table) - rows)
        named = [name for name in table if not name.startswith("Unnamed")]
        text = table[named[:COLUMNS]].iloc[first : first + rows].to_csv(index=False, lineterminator="\n")
        (options.sound / f"{file.split('.')[0].replace('/', '-')}.csv").write_text(text.replace("\r", " "), "utf-8")


if __name__ == "__main__":
    main()
