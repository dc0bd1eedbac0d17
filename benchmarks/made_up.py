"""Made-up tables that hold no error. Each function yields a header, and then the rows."""

import string
from datetime import date, timedelta

import pycountry
import wordfreq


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


def requests(r, rows):
    """Its columns are uneven in ways that are no fault: rare codes, two humps, long tails, many zeros."""
    codes = ["".join(r.choices(string.ascii_uppercase, k=r.choice([2, 3, 3, 3, 4]))) for _ in range(r.randint(8, 90))]
    codes += [code + r.choice(string.ascii_uppercase) for code in codes[:2]]
    teams, colours = ([word(r).title() for _ in range(r.randint(2, 6))] for _ in range(2))
    year, large, apart = r.randint(1995, 2030), r.uniform(0.1, 0.4), r.uniform(2, 6)
    prefix = "".join(r.choices(string.ascii_uppercase, k=2)) + r.choice("-/_ ")
    yield ["ticket", "carrier", "team", "colour", "year", "bytes", "refund", "retries", "balance", "rank"]
    for _ in range(rows):
        size = round(r.lognormvariate(5 + apart * (r.random() < large), 0.6))
        refund = f"{r.expovariate(0.05):.2f}" if r.random() < large else "0"
        figures = size, refund, int(r.expovariate(1.5)), f"{r.gauss(0, 9) * r.lognormvariate(0, 1):.1f}"
        ticket, rank = f"{prefix}{r.randrange(10**4):04}", int(r.paretovariate(1.5))
        yield [ticket, skewed(r, codes), r.choice(teams), r.choice(colours), year, *figures, rank]


def catalogue(r, rows):
    """Its text is made of real words, most of which occur once."""
    words = [each for each in wordfreq.top_n_list("en", r.choice([3_000, 40_000]))[200:] if each.isalpha()]
    places = [each.name for each in pycountry.countries]
    kinds, unit, case = r.sample(words, r.randint(2, 9)), r.choice(words), r.choice([str.title, str.upper, str.lower])
    width = r.randint(5, 9)
    yield ["title", "keyword", "kind", "origin", "pack", "shelf", "serial"]
    for _ in range(rows):
        title, shelf = case(" ".join(r.sample(words, r.randint(1, 3)))), r.choice(["NW", "NE", "SW", "SE"])
        pack, serial = f"{r.randint(2, 400)} {unit}", f"{r.randrange(10**width):0{width}}"
        yield [title, r.choice(words), r.choice(kinds).title(), r.choice(places), pack, shelf, serial]


def firms(r, rows):
    """Its columns keep to no one format, like those of a register: brands, tickers, versions and route numbers."""
    words = [each for each in wordfreq.top_n_list("en", 8_000)[200:] if each.isalpha()]

    def ticker():
        return "".join(r.choices(string.ascii_uppercase, k=r.choice([1, 2, 3, 3, 3, 4, 4, 4, 4, 5])))

    def brand():
        one, other = r.choice(words), word(r)
        plain = [one.title(), other.title(), f"{other} {one}".title(), f"{ticker()} {one.title()}"]
        styled = [one + other.title(), other.upper(), other, f"{one.title()}{r.randrange(99)}", f"{one.title()}.com"]
        return skewed(r, plain) if r.random() > styled_share else r.choice([*styled, one.title() + r.choice("aiox")])

    styled_share, forms = r.choice([0.01, 0.03, 0.1]), ["", " Inc.", " Ltd", " GmbH", ", Inc.", " & Co. KG", " S.A."]
    routes = [round(r.lognormvariate(6, r.choice([0.5, 0.5, 1.2]))) for _ in range(r.randint(20, 200))]
    listed = [(brand() + skewed(r, forms), ticker()) for _ in range(r.choice([rows // 3, rows, 5 * rows]))]
    yield ["firm", "ticker", "product", "version", "route"]
    for _ in range(rows):
        version = ".".join(str(int(r.expovariate(0.3))) for _ in range(r.choice([2, 3, 3, 3, 3, 4])))
        version += r.choice(["-rc1", "b2", "+dfsg", "-1"]) if r.random() < styled_share else ""
        yield [*r.choice(listed), brand(), version, skewed(r, routes)]


def estimates(r, rows):
    """A program computed its numbers, and wrote all their digits."""
    centre, spread, scale = r.uniform(-50, 500), r.uniform(1, 30), 10 ** r.uniform(-1, 3)
    yield ["level", "offset", "weight", "wait", "chance"]
    for _ in range(2 * rows):
        sizes = scale * r.lognormvariate(0, spread / 12), r.expovariate(1 / scale)
        yield [r.gauss(centre, spread), r.gauss(0, scale), *sizes, r.random()]


TABLES = (orders, staff, readings, requests, catalogue, firms, estimates)
