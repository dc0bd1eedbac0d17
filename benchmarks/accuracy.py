"""How many planted errors `assay check` finds, and how many of the changes of `assay fix` are right.

The tables are generated from a seed, and so are their errors.
"""

import argparse
import csv
import random
import string
import subprocess
import tempfile
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

from harness import assay

KEYBOARD = ("1234567890", "qwertyuiop", "asdfghjkl", "zxcvbnm")
RATES = (0.01, 0.05, 0.15)


def word(r):
    syllables = (r.choice("bcdfghklmnprstvw") + r.choice("aeiou") + r.choice(["", "", "n", "r", "l"]) for _ in range(4))
    return "".join(list(syllables)[: r.randint(2, 4)])


def skewed(r, choices):
    return r.choices(choices, [1 / rank for rank in range(1, len(choices) + 1)])[0]


def day(r):
    return date(2021, 1, 1) + timedelta(r.randrange(1400))


def orders(r, rows):
    regions = [word(r).title() for _ in range(8)]
    towns = [(word(r).title(), r.choice(regions), f"{r.randrange(10**5):05}") for _ in range(60)]
    products = [(f"SKU-{n:04}", f"{word(r)} {word(r)}".title(), f"{r.uniform(2, 90):.2f}") for n in range(80)]
    yield ["order_id", "email", "town", "region", "zip", "sku", "product", "price", "quantity", "ordered", "status"]
    for n in range(1, rows + 1):
        status = skewed(r, ["delivered", "shipped", "pending", "returned", "cancelled"])
        email = f"{word(r)}.{word(r)}@example.org"
        yield [n, email, *skewed(r, towns), *skewed(r, products), r.randint(1, 12), day(r), status]


def staff(r, rows):
    given, family = [word(r).title() for _ in range(300)], [word(r).title() for _ in range(3000)]
    teams = [(f"{word(r).title()} Team", f"{r.choice(given)} {r.choice(family)}") for _ in range(25)]
    yield ["badge", "first_name", "last_name", "team", "manager", "age", "salary", "hired", "phone", "remote"]
    for n in range(1, rows + 1):
        figures = r.randint(19, 66), round(r.lognormvariate(10.9, 0.35))
        phone = f"({r.choice([212, 312, 415, 617])}) {r.randint(200, 999)}-{r.randrange(10**4):04}"
        names = skewed(r, given), r.choice(family)
        yield [f"E{n:06}", *names, *r.choice(teams), *figures, f"{day(r):%d/%m/%Y}", phone, r.choice(["yes", "no"])]


def readings(r, rows):
    stations = [(f"ST{n:03}", word(r).title(), r.randrange(2000)) for n in range(40)]
    yield ["station", "place", "height", "taken", "temperature", "rain", "load"]
    for _ in range(rows):
        taken = f"{day(r)} {r.randrange(24):02}:{r.randrange(60):02}:00"
        figures = f"{r.gauss(12, 7):.1f}", f"{r.expovariate(0.3):.1f}", f"{r.randint(5, 400)} kg"
        yield [*r.choice(stations), taken, *figures]


def typo(r, text, _):
    at, letter = r.randrange(len(text)), r.choice(string.ascii_lowercase)
    keys = next((keys for keys in KEYBOARD if text[at].lower() in keys), None)
    neighbour = keys[abs(keys.index(text[at].lower()) - 1)] if keys else letter
    head, tail = text[:at], text[at + 1 :]
    changes = letter + text[at] + tail, tail, letter + tail, neighbour + tail, tail[:1] + text[at] + tail[1:]
    return head + r.choice(changes)


def outlier(r, text, _):
    try:
        return f"{float(text) * r.choice([10, 100, 1000]):.{len(text.partition('.')[2])}f}"
    except ValueError:
        return text


def reformatted(r, text, _):
    try:
        return date.fromisoformat(text).strftime(r.choice(["%d.%m.%Y", "%b %d, %Y"]))
    except ValueError:
        return r.choice([text.upper(), text.lower(), f"{text} ", text.replace("-", "")])


ERRORS = {
    "typo": typo,
    "missing": lambda r, text, _: r.choice(["", "", "N/A", "NULL", "?"]),
    "outlier": outlier,
    "format": reformatted,
    "swap": lambda r, text, others: r.choice(others),
}


def plant(r, header, rows, rate):
    """A copy of the rows with about `rate` of their cells tried, and the kind of error in each cell that changed."""
    dirty, kinds, columns = [list(row) for row in rows], {}, list(zip(*rows, strict=True))
    for number, row in enumerate(dirty, 1):
        for position, text in enumerate(row):
            if text and r.random() < rate:
                kind = r.choice(list(ERRORS))
                row[position] = ERRORS[kind](r, text, columns[position])
                if row[position] != text:
                    kinds[number, header[position]] = kind
    return dirty, kinds


def write(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def written_by(*arguments, output):
    subprocess.run(assay(*arguments, output), check=True, capture_output=True)
    with output.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def flagged(path):
    cells = written_by("check", path, "--cells", output=path.with_name("cells.csv"))
    return {(int(cell["row"]), cell["column"]) for cell in cells}


def measure(r, name, header, rows, folder):
    """Prints a line for each rate of errors."""
    alarms = len(flagged(write(folder / "clean.csv", header, rows))) / len(rows) / len(header)
    for rate in RATES:
        dirty, kinds = plant(r, header, rows, rate)
        found = flagged(path := write(folder / "dirty.csv", header, dirty))
        hits, planted = Counter(kinds[cell] for cell in found & kinds.keys()), Counter(kinds.values())
        fixed = written_by("fix", path, "-o", output=folder / "fixed.csv")
        changes = [
            new == right
            for rows_alike in zip(map(dict.values, fixed), dirty, rows, strict=True)
            for new, old, right in zip(*rows_alike, strict=True)
            if new != old and new  # an emptied placeholder neither mends nor harms
        ]
        print(
            f"{name} at {rate:.0%}: F1 {2 * hits.total() / (len(found) + len(kinds)):.2f}, "
            f"precision {hits.total() / max(len(found), 1):.2f}; "
            f"found {', '.join(f'{kind} {hits[kind] / planted[kind]:.0%}' for kind in ERRORS if planted[kind])}; "
            f"{sum(changes)} of {len(changes)} fixes right, for {len(kinds)} errors; {alarms:.2%} flagged when clean",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rows", type=int, default=5000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for make in (orders, staff, readings):
            r = random.Random(options.seed)
            header, *rows = ([str(cell) for cell in row] for row in make(r, options.rows))
            measure(r, make.__name__, header, rows, Path(folder))


if __name__ == "__main__":
    main()
