"""One spelling for the English name of a street, and for a unit in a building."""

import re

from assay.values.normal.capitals import title_case

_SPELT_OUT = {
    "aly": "Alley",
    "av": "Avenue",
    "ave": "Avenue",
    "blvd": "Boulevard",
    "cir": "Circle",
    "cres": "Crescent",
    "ct": "Court",
    "dr": "Drive",
    "expy": "Expressway",
    "fwy": "Freeway",
    "gdns": "Gardens",
    "hwy": "Highway",
    "ln": "Lane",
    "pkwy": "Parkway",
    "pl": "Place",
    "plz": "Plaza",
    "rd": "Road",
    "rte": "Route",
    "sq": "Square",
    "st": "Street",
    "ter": "Terrace",
    "terr": "Terrace",
    "tpke": "Turnpike",
    "trl": "Trail",
}
_SIDES = {"n": "North", "s": "South", "e": "East", "w": "West", "ne": "NE", "nw": "NW", "se": "SE", "sw": "SW"}
_SIDES |= {"northeast": "NE", "northwest": "NW", "southeast": "SE", "southwest": "SW"}
_SIDES |= {side.lower(): side for side in _SIDES.values()}
_UNITS = {"apt": "Apartment", "bldg": "Building", "fl": "Floor", "flr": "Floor", "rm": "Room", "ste": "Suite"}
_KIND = rf"(?:{'|'.join([*_SPELT_OUT, *_SPELT_OUT.values(), 'close', 'grove', 'way', 'walk'])})\b\.?"
_SIDE = rf"(?:[NS]\.[EW]|{'|'.join(_SIDES)})\b\.?"
_ENDS_IN_KIND = re.compile(rf"(?i)(?P<name>.+ )(?P<kind>{_KIND})(?: (?P<side>{_SIDE}))?")
_LEADING_KIND = re.compile(r"(?i)(?:^ave\b\.?(?= (?:[a-z]$|of ))|\b(?:hwy|rte)\b\.?(?= \d))")
_NUMBERED_ROAD = re.compile(r"(?i)\b(?:highway|hwy|route|rte)\b\.? \d")
_BOX = re.compile(r"(?i)p\.? ?o\.? box(?= \w+$)")
_LEADING_SIDE = re.compile(rf"(?i){_SIDE}(?= (?!{_KIND}(?: {_SIDE})?$)\w)")
"""In `E Street` and `E St NW`, the letter is the name."""
_BETWEEN_STREETS = re.compile(r"(?i)( (?:at|and|between|near|off|&|-) )")
_STATE = re.compile(r"(?<= )[A-Z]{2}(?= \d{5}(?:-\d{4})?$|$)")
_ALSO_PLACES = ("CT", "PL")
"""In capitals these may be Connecticut and Poland."""


def names_a_street(text: str, *, is_alone: bool) -> bool:
    """Tells whether text with no house number is a street or a box all the same, as `Cove Rd` is.

    `ELM CT` is one only if it is the whole address. After something else, it is likelier a town in Connecticut.
    """
    if _NUMBERED_ROAD.search(text) or _BOX.match(text):
        return True
    found = _ENDS_IN_KIND.fullmatch(_BETWEEN_STREETS.split(text)[0])
    return bool(found and (found["kind"] not in _ALSO_PLACES or (is_alone and text.isupper())))


def english_street(text: str) -> str:
    """Writes `w. 57TH ST.` as `West 57th Street`. The streets of a crossing are written so one by one."""
    parts = _BETWEEN_STREETS.split(text)
    return "".join(part.lower() if at % 2 else _street(part) for at, part in enumerate(parts))


def english_unit(text: str) -> str:
    """Writes `ste. 4b` as `Suite 4B`."""
    text = re.sub(r"(?i)\b([a-z]+)\b\.?(?= |$)", lambda word: _UNITS.get(word[1].lower(), word[0]), text)
    return _recased(text)


def _street(text: str) -> str:
    if box := _BOX.match(text):
        return f"PO Box{text[box.end() :].upper()}"
    side = ""
    if found := _LEADING_SIDE.match(text):
        side, text = f"{_side(found[0])} ", text[found.end() + 1 :]
    found = _ENDS_IN_KIND.fullmatch(text)
    if found and not (found["kind"] == "CT" and _has_a_town(found["name"].strip())):
        after = f" {_side(found['side'])}" if found["side"] else ""
        return side + _recased(found["name"] + _kind(found["kind"])) + after
    if _LEADING_KIND.search(text) or _NUMBERED_ROAD.search(text):
        return side + _recased(_LEADING_KIND.sub(lambda kind: _kind(kind[0]), text))
    # This may be another language, whose own capitals are better than English ones.
    return side + (_recased(text, keeps_state=True) if text.isupper() or text.islower() else text)


def _has_a_town(name: str) -> bool:
    """Tells whether the words before `CT` are a street and a town, and not the name of a court."""
    return " " in name and (not name.isupper() or bool(re.search(rf"(?i)(?: {_KIND}|broadway) \w", name)))


def _kind(word: str) -> str:
    return _SPELT_OUT.get(word.lower().rstrip("."), word.rstrip("."))


def _side(word: str) -> str:
    return _SIDES[word.lower().replace(".", "")]


def _recased(text: str, *, keeps_state: bool = False) -> str:
    """Gives title case, with a capital after a number (`4B`) and in `US 1`."""
    recased = re.sub(
        r"(?<=\d)[a-z]\b|\bUs(?=[ -](?:\d|Highway|Route))", lambda found: found[0].upper(), title_case(text)
    )
    if keeps_state and len(recased) == len(text) and (state := _STATE.search(text)):
        return recased[: state.start()] + text[state.start() :]
    return recased
