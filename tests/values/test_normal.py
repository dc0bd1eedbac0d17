import re

import pycountry
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay.values.normal.addresses import normal_address
from assay.values.normal.countries import normal_country
from assay.values.normal.emails import normal_email
from assay.values.normal.names import normal_name
from assay.values.normal.phones import normal_phone
from assay.values.normal.urls import normal_url

SAME = object()
CASES = {
    normal_email: [
        (" Ann.Lee+x@Example.COM\u200b", "Ann.Lee+x@example.com"),
        ("Lee, Ann <ann@müller.de>", "ann@müller.de"),
        ("MAILTO:a@b.org", "a@b.org"),
        *((text, None) for text in ["Ann Marie@b.org", "a@b", "a@b.org; c@d.org", "a@b.org <c@d.org>", "a..b@c.org"]),
    ],
    normal_url: [
        ("HTTP://Ann@Example.COM:80?Q=%2f#", "http://Ann@example.com/?Q=%2f#"),
        ("https://[::1]:8443/A/../b", SAME),
        ("WWW.Example.com/Path", "www.example.com/Path"),
        *((text, None) for text in ["a@b.org", "none", "http://a.org/a b", "javascript:alert(1)", "a.org:99999"]),
    ],
    normal_phone: [
        ("+44 (0)20 7946 0958", "+442079460958"),
        ("0039 06 3973 3434", "+390639733434"),
        ("+1 (650) 253-0000 x12", "+16502530000 ext. 12"),
        (("030/2141444", "DE"), "+49302141444"),
        (("030 214144 / 214145", "DE"), None),
        (("1-800-CALL-NOW", "US"), None),
        *((text, None) for text in ["650 253 0000", "+1 650 253 000", "+1 650 253 0000 or 0001"]),
    ],
    normal_country: [
        *((text, "US") for text in ["U.S.A.", "the united states", "840", "Estados Unidos"]),
        ("Cote d’Ivoire", "CI"),
        ("St. Kitts & Nevis", "KN"),
        ("ST", "ST"),
        ("NA", "NA"),
        ("Γερμανία", "DE"),
        *((text, None) for text in ["N/A", "n.a.", "Korea", "Virgin Islands", "Austrlia", "the", "EU"]),
    ],
    normal_name: [
        ("MCDONALD,  RONALD", "McDonald, Ronald"),
        ("mary-jane o'neil", "Mary-Jane O'Neil"),
        ("JJ ABRAMS III", "JJ Abrams III"),
        *((text, SAME) for text in ["Danny DeVito", "John Smith, Accountant", "ŞAHİN YILMAZ", "毛泽东", "Null"]),
        *((text, None) for text in ["ACME, INC.", "n/a", "NULL", "ann@b.org", "..."]),
    ],
    normal_address: [
        ("8,  St Peters Rd.", "8 St Peters Road"),
        ("STE 130,3241 S WABASH AVE", "Suite 130, 3241 South Wabash Avenue"),
        ("1 Main St NW Apt 4\nHartford CT", "1 Main Street NW Apartment 4, Hartford CT"),
        *((text, "12 West 57th Street") for text in ["12 W. 57th St.", "12 W 57TH STREET", "12 west 57th street"]),
        *((text, "9 E Street NW") for text in ["9 E ST NW", "9 e st. n.w.", "9 E Street Northwest"]),
        *((text, "4 McKay Court") for text in ["4 MCKAY CT", "4 Mckay Ct."]),
        ("54 irving pl. at e. 17th st.", "54 Irving Place at East 17th Street"),
        ("p.o. box 12a", "PO Box 12A"),
        ("1530 us hwy 43", "1530 US Highway 43"),
        ("COVE RD", "Cove Road"),
        ("100 AVE A", "100 Avenue A"),
        ("1 BROADWAY ALBANY NY 12207", "1 Broadway Albany NY 12207"),
        (("Hauptstr.1", "DE"), "Hauptstraße 1"),
        (("Berner Str. 1", "CH"), "Berner Strasse 1"),
        *((text, SAME) for text in ["Hauptstr. 1", "Rua Dr. Falcão, 155", "Elmevej 53, ST. TV.", "4, Rue St Denis"]),
        *((text, SAME) for text in ["10 Broadway Hartford CT", "Hartford CT", "4 rue de la Paix"]),
        *((text, None) for text in ["N/A", "12"]),
    ],
}


@pytest.mark.parametrize(("normal", "given", "expected"), [(each, *case) for each in CASES for case in CASES[each]])
def test_normal_forms(normal, given, expected):
    text, *country = given if isinstance(given, tuple) else [given]
    form = normal(text, *country)
    assert (form and form[0]) == (text if expected is SAME else expected)
    assert form is None or normal(form[0], *country)[0] == form[0]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Elm House, 8, High St", ("High Street", "8", "Elm House")),
        ("420 5TH AVE 26TH FLOOR", ("5th Avenue", "420", "26th Floor")),
        ("Trekronergade 5 B, 1. TV.", ("Trekronergade", "5 B", "1. TV.")),
        *((text, (None,) * 3) for text in ["PO Box 12", "Route 66", "10 Great Flat Road", "Via Roma 4, 10100 Torino"]),
    ],
)
def test_an_address_has_parts_only_where_they_are_clear(text, parts):
    assert normal_address(text)[1:] == parts


def test_every_iso_code_and_name_gives_its_own_country():
    for country in pycountry.countries:
        for text in (country.alpha_2, country.alpha_3, country.numeric, country.name.upper()):
            assert normal_country(text).alpha3 == country.alpha_3


@given(st.text("abßİ ,.'-\"(", max_size=20), st.booleans())
def test_a_name_keeps_its_letters_and_their_order(text, upper):
    text = text.upper() if upper else text
    form = normal_name(text)
    assert form is None or form.text.lower().split() == text.lower().split()


@given(st.text("12 ,.aBé/#-\n", max_size=20))
def test_an_address_keeps_its_words_and_their_order(text):
    form = normal_address(text)
    assert form is None or re.findall(r"\w+", form.text.lower()) == re.findall(r"\w+", text.lower())
