"""Plants errors of many kinds in sound tables, and writes pairs for `fit.py` and `accuracy.py`.

Each column is left alone, or gets one to three kinds of error at a rate of its own, from one cell to 40%.
"""

import argparse
import csv
import random
import re
import statistics
import string
from collections import Counter
from pathlib import Path

import made_up

KEYBOARD = ("1234567890", "qwertyuiop", "asdfghjkl", "zxcvbnm")
LOOK_ALIKES = dict(zip("oOlIiSsBeEzg015", "0011155833290lS", strict=True))
JUNK = ("test", "xxx", "tbc", "see note", "asdf", "#REF!", "0", "999", "same", "x1", "???", "do not use", "12345")
RATES = (0, 0, 0.003, 0.01, 0.03, 0.08, 0.15, 0.25, 0.4)
LONE = (0,)
"""A rate of 0 still gives one error."""
SPOILED_COLUMNS = 0.7
FIRST_SEED = 1000
"""Lower seeds are left for measuring."""
MOST_CODES = 10
"""A column with so few different numbers holds codes or years, and no measurements."""
NEARLY_UNIQUE = 0.9


def typo(r, text, *_):
    at = r.randrange(len(text))
    head, letter, tail = text[:at], text[at], text[at + 1 :]
    keys = next((keys for keys in KEYBOARD if letter.lower() in keys), None)
    key = keys[abs(keys.index(letter.lower()) + r.choice([-1, 1])) % len(keys)] if keys else letter
    key = r.choice([key, key, r.choice(string.ascii_lowercase)])
    key = key.upper() if letter.isupper() else key
    return head + r.choice([letter + key + tail, 2 * letter + tail, tail, key + tail, tail[:1] + letter + tail[1:]])


def two_typos(r, text, *_):
    return typo(r, typo(r, text) or text)


def misread(r, text, *_):
    """A character is read as one that looks like it, as a scanner does."""
    letters = [letter for letter in text if letter in LOOK_ALIKES]
    return text.replace(letter := r.choice(letters), LOOK_ALIKES[letter], r.choice([1, 1, 9])) if letters else text


def recased(r, text, *_):
    return r.choice([text.upper(), text.lower(), text.title()])


def cut_short(r, text, *_):
    return text[: r.randint(len(text) // 2, len(text))] if len(text) > 4 else text


def annotated(r, text, *_):
    return r.choice(["{}*", "{}?", "{}.", "{},", "({})", "'{}", '"{}"', "{} (old)", "#{}", "{0} {0}"]).format(text)


def repunctuated(r, text, *_):
    signs = re.findall(r"[-/ _.,:]", text)
    return text.replace(r.choice(signs), r.choice(["", "", "-", " ", "/", "_"])) if signs else text


def junk(r, *_):
    return r.choice(JUNK)


def from_another_row(r, _, column, __):
    return r.choice(column)


def from_another_column(r, _, __, neighbour):
    return neighbour


def resized(r, text, *_):
    """A number slips by a power of ten, or becomes a sentinel."""
    number, decimals = float(text), len(text.partition(".")[2])
    wrong = r.choice([number * 10, number * 100, number * 1000, number / 100, r.choice([-999, 9999, 99999])])
    return f"{wrong:.{decimals}f}"


def shifted(r, text, column, _):
    """A number comes from a faulty gauge: many times the column's spread away, and at times not rounded."""
    numbers = [float(each) for each in r.choices(column, k=60) if each.strip()] + [float(text)] * 2
    spread = statistics.pstdev(numbers) or abs(float(text)) / 20 or 1
    wrong = statistics.median(numbers) + r.choice([-1, 1, 1]) * r.uniform(5, 20) * spread
    return f"{wrong:.{len(text.partition('.')[2])}f}"


def another_number(r, text, *_):
    """A code or a year is replaced by some other number of about its size."""
    whole, point, decimals = text.partition(".")
    return f"{round(int(whole) + r.gauss(0, abs(int(whole)) / 4 + 2))}{point}{decimals}"


def a_measurement(r, text, *_):
    """A code is replaced by an age, a percentage or the like."""
    _, point, decimals = text.partition(".")
    return f"{r.randrange(100)}{point}{decimals}"


def unrounded(r, text, *_):
    """A number was estimated by a program, which wrote all its digits."""
    return str(float(text) * r.lognormvariate(0, 0.3))


def pasted(r, _, column, __):
    """One of a few values was pasted over other cells, as a default or a dragged cell is."""
    return r.choice(column[:: max(len(column) // 4, 1)])


def mismatched(r, _, column, __):
    """A join on too little of a key gave the value of an early row. The earlier it is, the more often."""
    return column[int(r.expovariate(1 / (3 + len(column) / 40))) % len(column)]


FOR_TEXT = [typo] * 5 + [from_another_row, pasted]
FOR_TEXT += [two_typos, misread, recased, recased, cut_short, annotated, repunctuated, junk]
FOR_TEXT += [from_another_column, from_another_column, repunctuated]
FOR_CODES = [another_number, another_number, a_measurement, a_measurement, shifted, resized, typo, from_another_row]
FOR_NUMBERS = [resized] * 3 + [shifted, shifted, unrounded, pasted, from_another_row, typo, junk, from_another_column]


def plant(r, rows, rates=RATES):
    """Returns a copy of the rows with errors."""
    dirty = [list(row) for row in rows]
    for position, column in enumerate(zip(*rows, strict=True)):
        filled = [number for number, text in enumerate(column) if text.strip()]
        if not filled or r.random() > SPOILED_COLUMNS:
            continue
        is_numeric = all(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", column[number]) for number in filled)
        for_numbers = FOR_CODES if len(set(column)) <= MOST_CODES else FOR_NUMBERS
        choices = for_numbers if is_numeric else FOR_TEXT
        if len(set(column)) >= NEARLY_UNIQUE * len(filled):
            choices = choices + [mismatched] * (len(choices) // 3)
        kinds = r.sample(choices, r.choice([1, 1, 2, 3]))
        # People repeat their mistakes.
        rate = r.choice(rates)
        repeating, made = r.choice([0, 0.5]) if rate <= 0.01 else 0, {}
        for number in r.sample(filled, max(round(rate * len(filled)), 1)):
            text = column[number]
            if text not in made or r.random() >= repeating:
                made[text] = r.choice(kinds)(r, text, column, rows[number][position - 1])
            dirty[number][position] = made[text] if made[text].strip() else text
    return dirty


def extract(r, rows):
    """Returns the rows of one year, region or the like. Such exports have columns with a single value."""
    counted = [r.choice(Counter(column).most_common(2)) for column in zip(*rows, strict=True)]
    choices = [(at, value) for at, (value, count) in enumerate(counted) if value and 60 <= count < 0.8 * len(rows)]
    if not choices:
        return rows[: max(len(rows) // 4, 60)]
    at, value = r.choice(choices)
    return [row for row in rows if row[at] == value]


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def generate(folder, seed, size, rates=RATES):
    for make in made_up.TABLES:
        r, name = random.Random(f"{make.__name__} {seed}"), f"{make.__name__}-{seed}"
        header, *rows = ([str(cell) for cell in row] for row in make(r, size))
        write(folder / name / "clean.csv", [header, *rows])
        write(folder / name / "dirty.csv", [header, *plant(r, rows, rates)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sound", type=Path, help="a folder of CSV files with no errors")
    parser.add_argument("pairs", type=Path, help="the folder to write")
    parser.add_argument("--made-up", type=int, default=0, help="how many of each made-up table to add")
    options = parser.parse_args()
    for number in range(options.made_up):
        size = random.Random(number).choice([100, 200, 400, 1000])
        generate(options.pairs, FIRST_SEED + number, size, LONE if number % 2 else RATES)
    for path in sorted(options.sound.glob("*.csv")):
        header, *rows = read(path)
        r = random.Random(path.stem)
        part = extract(r, rows)
        for copy, clean, rates in (("whole", rows, RATES), ("part", part, RATES), ("lone", part, LONE)):
            write(options.pairs / f"{path.stem}-{copy}" / "clean.csv", [header, *clean])
            write(options.pairs / f"{path.stem}-{copy}" / "dirty.csv", [header, *plant(r, clean, rates)])


if __name__ == "__main__":
    main()
