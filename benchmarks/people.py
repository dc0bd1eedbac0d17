"""Invented people in households, some of them entered several times, with the truth about which rows are one person."""

import argparse
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.csv
from nicknames import NickNamer
from numpy import strings

from assay.values.classes.vocabulary import words

TEXT = np.dtypes.StringDType()
MEN = """james john robert michael william david richard joseph thomas charles christopher daniel matthew anthony mark
donald steven paul andrew joshua kenneth kevin brian george timothy ronald edward jason jeffrey ryan jacob gary nicholas
eric jonathan stephen larry justin scott benjamin samuel gregory alexander patrick frank raymond jose peter"""
WOMEN = """mary patricia jennifer linda elizabeth barbara susan jessica sarah karen lisa nancy margaret sandra ashley
kimberly emily donna michelle carol amanda dorothy melissa deborah stephanie rebecca sharon laura cynthia kathleen amy
angela anna brenda pamela emma nicole helen samantha katherine christine rachel janet catherine maria victoria"""
ONSETS = "b br c ch d f g gr h j k l m n p r s sh st t v w z"
VOWELS = "a a a e e e i i o o u ai ou"
CODAS = "- - - - l m n r s ck nd rt"
STREET_KINDS = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Drive": "Dr", "Lane": "Ln", "Court": "Ct"}
STREETS = "Main Oak Park Maple Church High Mill Elm Lake Hill Cedar Pine Station River Spring School Forest Sunset"
DOMAINS = "example.com mail.example example.net example.org post.example inbox.example web.example"
HOUSEHOLD_SIZES = {1: 0.55, 2: 0.25, 3: 0.1, 4: 0.07, 5: 0.03}
EXTRA_ROWS = {1: 0.6, 2: 0.22, 3: 0.1, 4: 0.05, 5: 0.03}
TYPOS = {"first_name": 0.1, "last_name": 0.1, "street": 0.12, "city": 0.05, "email": 0.05}
WRONG_DIGITS = {"postcode": 0.04, "phone": 0.04, "national_id": 0.04}
BLANKS = {
    "first_name": 0.01,
    "last_name": 0.01,
    "gender": 0.08,
    "birth_date": 0.08,
    "street": 0.07,
    "city": 0.04,
    "postcode": 0.07,
    "phone": 0.2,
    "email": 0.25,
    "national_id": 0.6,
}
FILLER = {
    "birth_date": ["1900-01-01"],
    "street": ["Unknown", "N/A"],
    "phone": ["000-000-0000", "999-999-9999"],
    "email": ["none@example.com", "n/a"],
    "national_id": ["000-00-0000", "999-99-9999"],
}


def text(values):
    return np.asarray(values).astype(TEXT)


def joined(*parts):
    return reduce(strings.add, parts)


def digits(numbers, width):
    return strings.zfill(text(numbers), width)


class Dice:
    """Random columns of one length."""

    def __init__(self, random, size):
        self.random, self.size = random, size

    def chance(self, share):
        return self.random.random(self.size) < share

    def between(self, low, high):
        return self.random.integers(low, high, self.size)

    def weighted(self, shares):
        return self.random.choice(list(shares), self.size, p=list(shares.values()))

    def any_of(self, values):
        return text(values)[self.between(0, len(values))]

    def rank(self, count, flatness):
        """Zipf-Mandelbrot: the larger `flatness`, the less the first ranks stand out."""
        weights = 1 / (np.arange(count) + flatness)
        return self.random.choice(count, self.size, p=weights / weights.sum())

    def skewed(self, values, flatness):
        return values[self.rank(len(values), flatness)]


def vocabulary(random, known, endings, count):
    """The known words, then invented ones."""
    dice = Dice(random, 2 * count)
    first, second = (joined(*(dice.any_of(part.split()) for part in (ONSETS, VOWELS, CODAS))) for _ in range(2))
    invented = strings.replace(joined(first, second, dice.any_of(endings.split())), "-", "")
    return strings.title(text(list(dict.fromkeys([*known, *invented]))[:count]))


class Country:
    """The names and places to draw from. They do not grow with the rows, so a larger table has more namesakes."""

    def __init__(self, random):
        def listed(name):
            return random.permutation(sorted(words(name))).tolist()

        # The list gives no gender, so the ending stands in for it.
        given = [name for name in listed("given_names") if name not in {*MEN.split(), *WOMEN.split()}]
        self.men = vocabulary(random, MEN.split() + [name for name in given if name[-1] not in "aey"], "- o us", 2500)
        self.women = vocabulary(random, WOMEN.split() + [name for name in given if name[-1] in "aey"], "a ie", 3000)
        self.surnames = vocabulary(random, listed("surnames"), "- - - son er ez ski man ton ini ov", 60_000)
        self.streets = vocabulary(random, STREETS.split(), "- wood field view", 8000)
        self.cities = vocabulary(random, listed("cities"), "ton ville burg ford", 2000)
        self.postcodes = np.maximum(1, 2000 // (np.arange(len(self.cities)) + 5))
        self.first_postcode = 1000 + 6 * (np.cumsum(self.postcodes) - self.postcodes)
        self.area_codes = random.integers(201, 990, len(self.cities))

    def first_names(self, dice, male):
        return np.where(male, dice.skewed(self.men, 6), dice.skewed(self.women, 10))

    def last_names(self, dice):
        return dice.skewed(self.surnames, 12)

    def phones(self, dice, city):
        return joined(text(self.area_codes[city]), text(dice.between(2_000_000, 10_000_000)))

    def homes(self, dice):
        city = dice.rank(len(self.cities), 5)
        number, name = text(1 + dice.rank(9999, 20)), dice.skewed(self.streets, 5)
        flat = np.where(dice.chance(0.15), joined(" Apt ", text(dice.between(1, 40))), "")
        return city, {
            "street": joined(number, " ", name, " ", dice.any_of(list(STREET_KINDS)), flat),
            "city": self.cities[city],
            "postcode": digits(self.first_postcode[city] + dice.between(0, self.postcodes[city]), 5),
            "phone": self.phones(dice, city),
        }


def emails(dice, first, last):
    """Mostly made of the names, and numbered where the address is taken."""
    initial, dot = strings.slice(first, 1), dice.any_of([".", ".", "_", ""])
    local = joined(np.where(dice.chance(0.3), initial, first), dot, last)
    local = np.where(dice.chance(0.12), dice.random.permutation(last), local)
    local = strings.lower(strings.replace(local, " ", ""))
    domain = joined("@", dice.skewed(text(DOMAINS.split()), 1))
    taken = np.ones(dice.size, bool)
    taken[np.unique(joined(local, domain), return_index=True)[1]] = False
    return joined(local, np.where(taken, text(dice.between(1, 10_000)), ""), domain)


def households(dice, country):
    """A head, then a spouse, then children, of whom some are twins and some bear their father's name."""
    sizes = dice.weighted(HOUSEHOLD_SIZES)
    person = np.arange(dice.size)
    head = np.repeat(np.cumsum(sizes) - sizes, sizes)[: dice.size]
    spouse, child = person - head == 1, person - head > 1

    male = dice.chance(0.5)
    male = np.where(spouse & dice.chance(0.95), ~male[head], male)
    born = np.datetime64("1935-01-01") + dice.between(0, 62 * 365)
    born = born[head] + spouse * dice.between(-1800, 1800) + child * dice.between(19 * 365, 36 * 365)
    born = np.minimum(born, np.datetime64("2024-12-31") - dice.between(0, 3000))
    twin = (person - head == 3) & dice.chance(0.1)
    born = np.where(twin, np.roll(born, 1), born)

    first = country.first_names(dice, male)
    while (clash := twin & (first == np.roll(first, 1))).any():
        first = np.where(clash, country.first_names(dice, male), first)
    junior = (person - head == 2) & ~np.roll(twin, -1) & male & male[head] & dice.chance(0.1)
    first = np.where(junior, first[head], first)
    last = country.last_names(dice)
    last = np.where(spouse & dice.chance(0.2), last, last[head])

    city, homes = country.homes(dice)
    home = {column: values[head] for column, values in homes.items()}
    home["phone"] = np.where(dice.chance(0.5), home["phone"], country.phones(dice, city[head]))
    email = emails(dice, first, last)
    number = text(100_000_000 + dice.random.choice(565_000_000, dice.size, replace=False))
    return {
        "first_name": first,
        "last_name": last,
        "gender": text(np.where(male, "M", "F")),
        "birth_date": text(born.astype(str)),
        **home,
        "email": np.where(dice.chance(0.15), email[head], email),
        "national_id": number,
    }


def mistyped(dice, values):
    """One letter lost, added, replaced, or swapped with the next."""
    at = dice.between(0, np.maximum(strings.str_len(values) - 1, 1))
    this, following = strings.slice(values, at, at + 1), strings.slice(values, at + 1, at + 2)
    letter, kind = dice.any_of(list("abcdeghiklmnoprstuy")), dice.between(0, 4)
    ways = [following, joined(this, letter, following), joined(letter, following), joined(following, this)]
    return joined(strings.slice(values, at), np.select([kind == n for n in range(4)], ways, ""), tail(values, at + 2))


def wrong_digit(dice, values):
    at = dice.between(0, strings.str_len(values))
    return joined(strings.slice(values, at), text(dice.between(0, 10)), tail(values, at + 1))


def tail(values, start):
    return strings.slice(values, start, strings.str_len(values))


def wrong_date(dice, values):
    slip = dice.random.choice([1, 10, 30, 365, 3652], dice.size) * dice.random.choice([-1, 1], dice.size)
    return text((values.astype("U10").astype("datetime64[D]") + slip).astype(str))


def day_for_month(_, values):
    year, month, day = (strings.slice(values, *span) for span in ((0, 4), (5, 7), (8, 10)))
    return np.where(day <= "12", joined(year, "-", day, "-", month), values)


def nicknamed(dice, values):
    names, which = np.unique(values, return_inverse=True)
    namer = NickNamer()
    known = [sorted(namer.nicknames_of(name)) or [name] for name in names]
    counts = np.array([len(nicknames) for nicknames in known], int)
    flat = strings.title(text([nickname for nicknames in known for nickname in nicknames]))
    return flat[(np.cumsum(counts) - counts)[which] + dice.between(0, counts[which])]


def abbreviated(_, values):
    return reduce(lambda streets, kind: strings.replace(streets, *kind), STREET_KINDS.items(), values)


def grouped(values, cuts, before, first_gap, second_gap):
    start, middle, end = strings.slice(values, cuts[0]), strings.slice(values, *cuts), tail(values, cuts[1])
    return joined(before, start, first_gap, middle, second_gap, end)


def spelt_phones(dice, values):
    style = dice.rank(5, 1)
    marks = (["", "(", "", "", "+1 "], ["-", ") ", "", ".", " "], ["-", "-", "", ".", " "])
    return grouped(values, (3, 6), *(text(mark)[style] for mark in marks))


def enter(dice, country, rows, again):
    """Spoils the rows in place. Lives change and keys slip in those entered `again`; any row may have gaps."""

    def some(chosen):
        return Dice(dice.random, int(chosen.sum()))

    def change(column, chosen, how):
        rows[column][chosen] = how(some(chosen), rows[column][chosen])

    def repeats(share):
        return again & dice.chance(share)

    moved = repeats(0.15)
    for column, values in country.homes(some(moved))[1].items():
        keeps = some(moved).chance(0.6 if column == "phone" else 0)
        rows[column][moved] = np.where(keeps, rows[column][moved], values)
    change("phone", repeats(0.1), lambda d, old: joined(strings.slice(old, 3), text(d.between(2_000_000, 10_000_000))))
    change("last_name", repeats(0.08) & (rows["gender"] == "F"), lambda d, _: country.last_names(d))
    change("last_name", repeats(0.01), lambda d, old: joined(old, "-", country.last_names(d)))
    renewed = repeats(0.15)
    rows["email"][renewed] = emails(some(renewed), rows["first_name"][renewed], rows["last_name"][renewed])
    change("first_name", repeats(0.15), nicknamed)
    change("gender", repeats(0.01), lambda _, old: np.where(old == "M", "F", "M"))
    change("birth_date", repeats(0.05), wrong_date)
    change("birth_date", repeats(0.08), day_for_month)
    change("street", dice.chance(0.35), abbreviated)
    for slips, how in ((TYPOS, mistyped), (WRONG_DIGITS, wrong_digit)):
        for column, share in slips.items():
            change(column, repeats(share), how)
    change("first_name", repeats(0.05), lambda d, old: joined(strings.slice(old, 1), d.any_of(["", "."])))
    swapped = repeats(0.03)
    rows["first_name"][swapped], rows["last_name"][swapped] = rows["last_name"][swapped], rows["first_name"][swapped]

    rows["phone"] = spelt_phones(dice, rows["phone"])
    rows["national_id"] = grouped(rows["national_id"], (3, 5), "", "-", "-")
    for case, chosen in ((strings.upper, dice.chance(0.1)), (strings.lower, dice.chance(0.04))):
        for column in ("first_name", "last_name", "street", "city", "email"):
            rows[column][chosen] = case(rows[column][chosen])
    for column, filler in FILLER.items():
        chosen = dice.chance(0.02)
        rows[column][chosen] = some(chosen).any_of(filler)


def generate(rows, seed, duplicates=0.3):
    """`duplicates` is the share of the rows that repeat a person. Rows with the same `truth` are one person."""
    random = np.random.default_rng(seed)
    repeats = int(rows * duplicates)
    people = Dice(random, rows - repeats)
    repeated = np.repeat(random.permutation(people.size), people.weighted(EXTRA_ROWS))[:repeats]
    if len(repeated) < repeats:
        raise ValueError(f"duplicates={duplicates} needs more rows for each person than are made: stay below 0.6")
    person = np.concatenate([np.arange(people.size), repeated])

    country, dice = Country(random), Dice(random, rows)
    entered = {column: values[person] for column, values in households(people, country).items()}
    enter(dice, country, entered, again=np.arange(rows) >= people.size)
    columns = {
        column: pa.array(values.astype(object), pa.string(), mask=dice.chance(BLANKS[column]))
        for column, values in entered.items()
    }
    table = pa.table({**columns, "truth": random.permutation(people.size)[person] + 1})
    return table.take(random.permutation(rows)).add_column(0, "id", pa.array(np.arange(1, rows + 1)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("output", help="a CSV file")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--duplicates", type=float, default=0.3, help="the share of the rows that repeat a person")
    arguments = parser.parse_args()
    pyarrow.csv.write_csv(generate(arguments.rows, arguments.seed, arguments.duplicates), arguments.output)


if __name__ == "__main__":
    main()
