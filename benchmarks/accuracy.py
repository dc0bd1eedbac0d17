"""How many wrong cells `assay check` finds, and how many of the changes of `assay fix` are right.

It takes a folder of NAME/dirty.csv and NAME/clean.csv. Without one, it generates some tables and plants errors.
"""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from planting import generate, read

import assay

ABSENCES = ("missing", "placeholder", "duplicate_row")
"""These findings state what a clean copy really holds."""


@dataclass(frozen=True)
class Result:
    wrong: int
    flagged: int
    found: int
    alarms: float
    """The share of the clean copy's cells that are flagged."""
    noise: float
    """The same, without `ABSENCES`."""
    changed: int
    mended: int

    @property
    def f1(self):
        return 2 * self.found / max(self.wrong + self.flagged, 1)


def flagged(path, scratch):
    """Returns the kind of finding in each flagged cell."""
    assay.check(path, cells=scratch / "cells.csv")
    header, *rows = read(scratch / "cells.csv")
    cells = (dict(zip(header, row, strict=True)) for row in rows)
    return {(int(cell["row"]), cell["column"]): cell["kind"] for cell in cells}


def cells_of(path):
    header, *rows = read(path)
    return {(n, name): text for n, row in enumerate(rows, 1) for name, text in zip(header, row, strict=True)}


def measure(pair):
    """Measures one pair, and prints a line about it."""
    dirty, clean = cells_of(pair / "dirty.csv"), cells_of(pair / "clean.csv")
    wrong = {cell for cell in dirty if dirty[cell] != clean[cell]}
    with tempfile.TemporaryDirectory() as folder:
        found, alarms = (flagged(pair / name, Path(folder)) for name in ("dirty.csv", "clean.csv"))
        assay.fix(pair / "dirty.csv", Path(folder, "fixed.csv"))
        changes = {cell: text for cell, text in cells_of(Path(folder, "fixed.csv")).items() if text != dirty[cell]}
    noise = sum(kind not in ABSENCES for kind in alarms.values())
    mended = sum(clean[cell] == text for cell, text in changes.items())
    hits = len(wrong & found.keys())
    result = Result(len(wrong), len(found), hits, len(alarms) / len(clean), noise / len(clean), len(changes), mended)
    print(
        f"{pair.name}: F1 {result.f1:.2f} ({hits} of {len(wrong)} errors in {len(found)} flags); "
        f"{result.alarms:.2%} of the clean copy flagged; {mended} of {len(changes)} fixes right",
        flush=True,
    )
    return result


def sum_up(results):
    precision = mean(each.found / each.flagged for each in results if each.flagged)
    changed, mended = sum(each.changed for each in results), sum(each.mended for each in results)
    print(
        f"{len(results)} pairs: mean F1 {mean(each.f1 for each in results):.3f}, precision {precision:.2f}; "
        f"{mean(each.alarms for each in results):.2%} of clean cells flagged, "
        f"{mean(each.noise for each in results):.2%} without empty cells and repeated rows; "
        f"{mended} of {changed} fixes right, "
        f"which mend {mean(each.mended / max(each.wrong, 1) for each in results):.0%} of the errors"
    )


def pairs_in(folder):
    return sorted(path.parent for path in folder.glob("*/dirty.csv"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=1, help="for generated tables")
    parser.add_argument("--rows", type=int, default=5000, help="for generated tables")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.pairs or Path(scratch)
        if not options.pairs:
            generate(folder, options.seed, options.rows)
        sum_up([measure(pair) for pair in pairs_in(folder)])


if __name__ == "__main__":
    main()
