"""`assay match` on generated people and on a tenth as many, beside hand-configured Splink where its Python is named."""

import argparse
import hashlib
import sys
import tempfile
from pathlib import Path

import duckdb as database
from harness import assay, cost, from_query, made, race
from pairwise import f1

GENERATOR, SPLINK = (Path(__file__).with_name(name) for name in ("people.py", "splink_people.py"))
# Part of the names of cached files, so that a changed generator or configuration is run again.
VERSION = hashlib.sha256(GENERATOR.read_bytes() + SPLINK.read_bytes()).hexdigest()[:8]


def people(rows):
    """The file with the column `truth`, and the file without."""
    labelled = made(f"people-{rows}-{VERSION}-truth.csv", lambda path: cost([sys.executable, GENERATOR, rows, path]))
    unlabelled = f"SELECT * EXCLUDE truth FROM read_csv('{labelled}', all_varchar = true)"
    return labelled, from_query(f"people-{rows}-{VERSION}.csv", unlabelled)


def best_weight(python, labelled):
    """Splink is given the threshold that suits the truth best, from a run that is not timed."""
    return made(f"{labelled.stem}-weight.txt", lambda path: cost([python, SPLINK, labelled, path])).read_text()


def score(output, labelled):
    rows = f"FROM '{output}' JOIN '{labelled}' USING (id)"
    return f"{f1(database, rows):.4f}" if output.exists() else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--splink", metavar="PYTHON", help="the python command of an environment with splink")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        results = []
        for rows in (arguments.rows // 10, arguments.rows):
            labelled, source = people(rows)
            ours, theirs = (Path(folder, f"{side}-{rows}.csv") for side in ("assay", "splink"))
            match = assay("match", source, "-o", ours)
            if arguments.splink:
                splink = [arguments.splink, SPLINK, source, theirs, "--weight", best_weight(arguments.splink, labelled)]
                race(f"Match {rows:,} people, beside Splink", match, splink, rounds=2)
            else:
                print(f"| Match {rows:,} people | {cost(match)} | | |", flush=True)
            results.append((rows, labelled, ours, theirs))

        # Last, because a child's peak memory starts at its parent's.
        for rows, labelled, ours, theirs in results:
            print(f"| Pairwise F1 on {rows:,} people | {score(ours, labelled)} | {score(theirs, labelled)} | |")


if __name__ == "__main__":
    main()
