import random
import string
import subprocess
import sys
import uuid
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pycountry
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import ean, iban, isin, issn, luhn, verhoeff
from stdnum.br import cpf
from stdnum.ca import sin
from stdnum.de import vat
from stdnum.es import dni
from stdnum.fi import hetu
from stdnum.fr import nir
from stdnum.iso7064 import mod_11_2
from stdnum.it import codicefiscale
from stdnum.nl import bsn
from stdnum.pl import pesel

from assay.values.classes import CLASSES, classify, standards
from assay.values.classes.checksums import passes_luhn


def class_of(cells, header="c", value_type="text"):
    counted = sorted(Counter(cells).items())
    sample = pa.array([value for value, _ in counted], pa.string())
    found = classify(sample, np.array([n for _, n in counted], np.int64), header=header, value_type=value_type)
    return found and found.name


def fill(layout, r):
    """`#` becomes a digit and `?` a letter."""
    return "".join(r.choice({"#": string.digits, "?": string.ascii_uppercase}.get(each, each)) for each in layout)


def like(*layouts, valid=lambda value: True, count=100):
    r, cells = random.Random(1), []
    while len(cells) < count:
        if valid(value := fill(r.choice(layouts), r)):
            cells.append(value)
    return cells


def digits_pass(test):
    return lambda value: test("".join(filter(str.isdigit, value)))


def among(text):
    return text.split("|") * 10


# Values that settle their class under a header that says nothing. Check digits come from python-stdnum.
MEMBERS = [
    ("email", like("??.###@example.org", "jö###@bücher.example")),
    ("url", like("https://example.org/p/####?q=1", "www.example.com/###")),
    ("domain", like("?????.example.com", "shop###.co.uk")),
    ("ip_address", like("192.0.2.1##", "2001:db8::####")),
    ("mac_address", like("00:1A:2b:##:##:##")),
    ("uuid", [str(uuid.UUID(int=n * 7**40, version=4)) for n in range(100)]),
    ("uuid", [uuid.UUID(int=n * 7**40, version=4).hex for n in range(100)]),
    ("json", like('{"a": [1##, null]}')),
    ("phone", like("+1 202-555-01##", "+44 (0)20 7946 0###")),
    ("phone", like("+4420794#####")),
    ("phone", like("(202) 555-01##", "202.555.01## x12")),
    ("phone", like("030 1#######", "01 ## ## ## ##", "(02) 9### ####")),
    ("credit_card", like("4###############", "37#############", valid=luhn.is_valid)),
    ("credit_card", like("51## #### #### ####", valid=digits_pass(luhn.is_valid))),
    ("iban", [f"DE{iban.calc_check_digits('DE00' + each)}{each}" for each in like("37040044##########")]),
    ("bic", like("????DEFFXXX", "????GB2L", "????FRPP###")),
    ("vat_number", like("DE1########", valid=vat.is_valid)),
    ("isin", like("US##########", valid=isin.is_valid)),
    ("isbn", like("978-0-###-#####-#", valid=ean.is_valid)),
    ("issn", like("####-####", valid=issn.is_valid)),
    ("gtin", like("40###########", "0###########", valid=ean.is_valid)),
    ("imei", like("35#############", valid=luhn.is_valid)),
    ("vin", among("1M8GDM9AXKP042788|1HGCM82633A004352|JH4KA7561PC008269|5GZCZ43D13S812715|11111111111111111")),
    ("currency_code", among("USD|EUR")),
    ("us_ssn", like("1##-1#-1###")),
    ("ca_sin", like("1## ### ###", valid=sin.is_valid)),
    ("uk_nino", like("AB######C", "JK ## ## ## A")),
    ("br_cpf", like("###.###.###-##", valid=cpf.is_valid)),
    ("es_dni", like("########?", valid=dni.is_valid)),
    ("it_codice_fiscale", like("??????##A1#H###?", valid=codicefiscale.is_valid)),
    ("fr_nir", like("1 ## 05 7# ### ### ##", valid=nir.is_valid, count=20)),
    ("nl_bsn", like("1########", valid=bsn.is_valid)),
    ("pl_pesel", like("##051######", valid=pesel.is_valid)),
    ("se_personnummer", like("##051#-####", valid=digits_pass(luhn.is_valid))),
    ("fi_hetu", like("1#05##-1##?", valid=hetu.is_valid)),
    ("ch_ahv", like("756.####.####.##", valid=digits_pass(ean.is_valid))),
    ("cn_resident_id", like("11010119##051#####", valid=mod_11_2.is_valid)),
    ("in_aadhaar", like("2### #### ####", valid=digits_pass(verhoeff.is_valid))),
    ("country_code", among("ZA|BW|DE|FR|US|BR|JP|KE|NO")),
    ("country_code", among("US|GB|DE")),
    ("country_code", among("USA|DEU|KEN|NZL")),
    ("country", among("Germany|USA|South Korea|Côte d'Ivoire|Peru")),
    ("us_state", among("CA|NY|TX|DE|IN|WA")),
    ("us_state", among("Georgia|New York|Ohio")),
    ("city", among("London|Zürich|New York|Little Snoring|Osaka")),
    ("postal_code", like("SW# #AB", "K#A #B#", "1### AB")),
    ("postal_code", like("#####", "#####", "#####-####")),
    ("street_address", like("1## Elm Street", "Lindenstraße 1#", "1# rue Haute")),
    ("language_code", among("en|de|fr|ja")),
    ("language_code", among("en-US|pt_BR|zh-Hant-TW")),
    ("time_zone", among("Europe/Oslo|America/New_York|UTC")),
    ("first_name", among("Mary|JOSÉ|Thomas|Priya|Zebulon|Søren")),
    ("last_name", among("Smith|Müller|Thomas|McAllister|Nguyen|Quill")),
    ("full_name", among("Mary Quill|Dr. Z. Okoro|Nguyen, Peter|José de la Cruz")),
    ("gender", among("Male|female")),
]

# Values that something else could hold too, and the header that breaks the tie.
TIES = [
    ("postal_code", "billingZIPCode_2", "integer", like("1####")),
    ("phone", "home_phone", "integer", like("2025550###")),
    ("us_ssn", "SSN", "integer", like("1##1#1###")),
    ("secret", "UserPassword", "text", like("hunter##!")),
    ("national_id", "soc_sec_id", "integer", like("3######")),
    ("gender", "sex", "text", among("M|F")),
    ("latitude", "pickup_lat", "decimal", like("4#.####")),
    ("longitude", "Longitude", "decimal", like("-1##.####")),
    ("last_name", "surname", "text", among("Quill|Okoro|Adair")),
    ("city", "Town", "text", among("Little Snoring|Ulm")),
]

NO_CLASS = [
    ("card", "integer", like("4###############", "5###############", count=400)),
    ("id", "integer", [str(4_000_000_000_000_000 + n) for n in range(400)]),
    ("id", "integer", [str(100_000_000 + n) for n in range(400)]),
    ("id", "text", like("0####")),
    ("id", "text", like("0#########")),
    ("zip_population", "integer", like("1####")),
    ("mobile_revenue", "integer", like("1#######")),
    ("email", "integer", like("1##")),
    ("change", "integer", like("+1#########")),
    ("lat", "decimal", like("1##.##")),
    ("price", "decimal", like("1#.##")),
    ("code", "text", like("??")),
    ("code", "text", like("???")),
    ("code", "text", like("????????")),
    ("hash", "text", like("ab##" * 8)),
    ("version", "text", like("1.#.#.##")),
    ("file", "text", like("????.csv", "????.py")),
    ("when", "text", like("0#.0#.20## 1#")),
    ("weight", "text", like("1### KG")),
    ("flag", "text", among("M|F")),
    ("flag", "text", among("no")),
    ("flag", "text", among("NO|OK")),
    ("code", "text", among("CA")),
    ("size", "text", among("XS|SM|MD|LG|XL")),
    ("colour", "text", among("Black|White|Brown|Green|Gray|Rose|Amber")),
    ("month", "text", among("March|April|May|June|August")),
    ("county", "text", among("Jackson|Marshall|Lee|Morgan|Franklin")),
    ("empty", "text", []),
]


def test_every_class_is_tested_and_documented():
    assert {case[0] for case in MEMBERS + TIES} == set(CLASSES)
    manual = (Path(__file__).parents[2] / "docs/classes.md").read_text(encoding="utf-8")
    for name, each in CLASSES.items():
        [row] = [line for line in manual.splitlines() if line.startswith("|") and f"`{name}`" in line]
        closed, data = (cell.strip() for cell in row.split("|")[-3:-1])
        assert (closed == "yes", data == "sensitive", bool(data)) == (each.closed, each.sensitive, each.personal), name


@pytest.mark.parametrize(("name", "cells"), MEMBERS, ids=[case[0] for case in MEMBERS])
def test_values_decide(name, cells):
    assert class_of(cells) == name
    assert class_of(cells, header="zip" if name == "email" else "email") == name
    assert CLASSES[name].fits(pa.array(cells)).all()
    broken = [f"{cell[::2]}~{n}" for n, cell in enumerate(cells[: len(cells) // 4])]
    assert class_of(cells + broken) == name


@pytest.mark.parametrize(("name", "header", "value_type", "cells"), TIES, ids=[case[0] for case in TIES])
def test_a_header_breaks_a_tie(name, header, value_type, cells):
    assert class_of(cells, header, value_type) == name
    assert class_of(cells, "c", value_type) is None


def test_codes_of_both_states_and_countries():
    assert class_of(among("CA|DE|IN"), "state") == "us_state"
    assert class_of(among("CA|DE|IN"), "country") == "country_code"


@pytest.mark.parametrize(("header", "value_type", "cells"), NO_CLASS, ids=[case[0] for case in NO_CLASS])
def test_look_alikes_get_no_class(header, value_type, cells):
    assert class_of(cells, header, value_type) is None


@given(st.integers(1, 19), st.integers(12, 200), st.integers(0, 10**6))
def test_random_numbers_get_no_class(length, count, seed):
    r = random.Random(seed)
    assert class_of([str(r.randrange(10 ** (length - 1), 10**length)) for _ in range(count)], "c", "integer") is None


@pytest.mark.parametrize(
    ("name", "members", "misfits"),
    [
        (
            "email",
            ["o'neil+x@a-b.example", "用户@例子.中国", '"a b"@x.org'],
            ["a@b", "a b@x.org", "a..b@x.org", "a@@x.org"],
        ),
        ("iban", ["de89 3704 0044 0532 0130 00", "NO9386011117947"], ["DE89370400440532013001", "DE8937040044"]),
        ("phone", ["555-0123", "(+49) 30/123456", "0049 30 123456 ext. 4"], ["+1 202 555", "+999 1234567", "123"]),
        ("country_code", ["UK", "XK", "na", "DEU", "YU"], ["XX", "D", "Germany"]),
        ("credit_card", ["4111-1111-1111-1111", "4111111111111111.0"], ["4111111111111112", "4111"]),
        ("ip_address", ["::1", "10.0.0.0/8", "::ffff:192.0.2.1"], ["256.1.1.1", "1.2.3", "1::2::3"]),
        ("url", ["example.org", "http://localhost:80/a b"], ["http://", "http//example.org", "example"]),
        ("latitude", ["-90", "52,5", "1e-05"], ["90.1", "north"]),
        ("json", ["[]", '{"a":\n1}'], ["{a: 1}", "[" * 5000]),
    ],
)
def test_fits(name, members, misfits):
    fitting = CLASSES[name].fits(pa.array(members + misfits))
    assert fitting.tolist() == [True] * len(members) + [False] * len(misfits)


@st.composite
def near_members(draw):
    cell = draw(st.sampled_from([cells[0] for _, cells in MEMBERS]))
    at = draw(st.integers(0, len(cell)))
    return cell[:at] + draw(st.text("09AXaz -.+/é٣\n", max_size=2)) + cell[at + draw(st.integers(0, 2)) :]


@given(st.lists(near_members(), max_size=30))
def test_both_regex_engines_agree_and_no_value_raises(cells):
    for each in CLASSES.values():
        assert each.fits(pa.array(cells, pa.string())).tolist() == [each.accepts(cell) for cell in cells], each.name
    for cell in cells:
        assert class_of([cell]) in {None, *CLASSES}


@given(st.text(string.digits, min_size=1))
def test_luhn_agrees_with_stdnum(digits):
    assert passes_luhn(digits) == luhn.is_valid(digits)


def test_code_lists_agree_with_pycountry():
    assert standards.currency_codes() == {each.alpha_3 for each in pycountry.currencies}
    assert standards.country_codes() >= {each.alpha_2 for each in pycountry.countries}
    assert standards.country_names() >= {each.name for each in pycountry.countries}


def test_plain_columns_load_no_library():
    script = """
import sys, numpy as np, pyarrow as pa
from assay.values.classes import classify
from assay.values.masking import Mask
columns = [("integer", [str(10**digits + n * 37) for n in range(200)]) for digits in range(2, 18)]
for value_type, cells in [*columns, ("text", ["red", "green", "blue"]), ("text", ["RED", "TAN"])]:
    classify(pa.array(cells), np.ones(len(cells), np.int64), header="c", value_type=value_type)
    list(map(Mask.FOUND, cells))
print(*{"stdnum", "pycountry", "phonenumbers"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_a_sign_sees_only_values_of_its_class_shape():
    cells = ["A", *(f"ABCDEFGHJKLMNPR{n}" for n in range(10, 14))]
    assert classify(pa.array(cells), np.ones(5, np.int64), header="c", value_type="text") is None


def test_categories_that_end_as_surnames_do_are_none():
    cells = ["Private", *(f"{word}-gov" for word in ("Local", "Locl", "State", "Stat", "Federal", "Fedral", "Ferdal"))]
    assert classify(pa.array(cells), np.ones(8, np.int64), header="c", value_type="text") is None
