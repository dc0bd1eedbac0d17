"""What the names of tables and columns suggest. They are never enough: the values must fit first."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_MARKS = _set("id key pk fk sk code cd no nr num nbr number uuid guid ref sku")
_GLUED_MARK = re.compile(r"(.{3,}?)(key|code|number|nr|(?<![mt])no|num)|(.+?)(id)")
_NOT_GLUED = re.compile(
    r".*(paid|valid|grid|void|liquid|fluid|acid|solid|rapid|hybrid|lipid|covid|android)|[abkl]id|casino"
)
_COUNTERS = _set("line seq sequence version revision rev position pos index idx step from period year month week")
_MEASURES = _set(
    """age amount amt area avg balance capacity cents cost count cnt days depth discount distance duration fee height
    hours length level max mean min minutes months pct percent points population price priority qty quantity rank rate
    rating revenue salary score seconds size stock sum tax total units value views volume weight width years"""
)
_GLUED_MEASURE = re.compile(r".*(qty|quantity|amount|price|cost|total|size|weight|(?<!ac)count)")
_HIERARCHY = _set(
    "parent manager mgr supervisor boss report superior previous prev next reply mentor referred referrer"
)
_STAFF_ROLES = _set("manager mgr supervisor boss rep representative agent clerk salesperson technician cashier by")
_PERSON_ROLES = _set("author owner creator editor assignee assigned reporter reviewer approver sender recipient by")
_PERSON_ROLES |= _set("buyer seller follower followee followed friend receiver requester actor")
_STAFF = _set("employee emp staff user person")
_PEOPLE = _STAFF | _set("member account customer")
_POINTERS = _set("by to via of")
_TABLE_NOISE = _set("tbl table dim dimension fact data dataset master list info lookup ref raw stg export csv")
_GENERIC = _set("col column field var attr unnamed name title row index")
_CALENDARS = _set("date calendar day time")
_IRREGULAR = {"people": "person", "children": "child", "statuses": "status", "buses": "bus", "movies": "movie"}
_LONGEST_PREFIX = len("ord_")
_SHORTEST_ABBREVIATION = 3

EXACT, STRONG, LOOSE, FAINT = 7.0, 5.5, 3.5, 1.5
"""How well a name points to a table, as the logarithm of the odds that this adds."""


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())


def _singular(word: str) -> str:
    return _IRREGULAR.get(word) or re.sub(
        r"(?:(?<=ss)|(?<=[cs]h)|(?<=x))es$|(?<=..[^su])s$", "", re.sub("ies$", "y", word)
    )


@dataclass(frozen=True)
class ColumnName:
    stem: tuple[str, ...]
    """What it is about, in singular words: `billing`, `address` for `BillingAddressID`."""
    is_marked: bool
    """Whether it says that it identifies something, as `id`, `code` and `no` do."""
    is_measure: bool
    is_counter: bool
    """Whether it tells rows apart within a group, as `line` does."""

    @functools.cached_property
    def joined(self) -> str:
        return "".join(self.stem)

    @functools.cached_property
    def is_reference(self) -> bool:
        roles = _HIERARCHY | _STAFF_ROLES | _PERSON_ROLES | _POINTERS
        return self.is_marked or (not self.is_measure and bool(roles.intersection(self.stem[-1:])))

    @functools.cached_property
    def is_hierarchical(self) -> bool:
        return not self.is_measure and self.is_reference and bool(_HIERARCHY.intersection(self.stem))


def column_names(names: Sequence[str]) -> list[ColumnName]:
    """Takes the names apart, less a short prefix that all of them share, as in `o_date` and `o_total`."""
    first = names[0].partition("_")[0] + "_" if len(names) > 1 else ""
    is_prefix = len(first) <= _LONGEST_PREFIX and all(name.startswith(first) for name in names)
    return [_taken_apart(name.removeprefix(first) if is_prefix else name) for name in names]


def _taken_apart(name: str) -> ColumnName:
    words = _words(name)
    if words and words[-1] not in _MARKS and not _NOT_GLUED.fullmatch(words[-1]):
        glued = _GLUED_MARK.fullmatch(words[-1])
        if glued:  # `custkey` is `cust` and `key`.
            words[-1:] = filter(None, glued.groups())
    is_marked = bool(words) and (words[-1] in _MARKS or words[0] in ("id", "fk", "pk", "cod"))
    is_measure = not is_marked and any(
        word in _MEASURES or word in ("num", "number", "n") or _GLUED_MEASURE.fullmatch(word) for word in words
    )
    # `orders` counts them, where `order` would name one.
    is_measure |= not is_marked and bool(words) and _singular(words[-1]) != words[-1]
    stem = tuple(_singular(word) for word in words if word not in _MARKS and word not in _GENERIC and word != "cod")
    return ColumnName(stem, is_marked, is_measure, bool(_COUNTERS.intersection(stem)))


@functools.cache
def table_stem(name: str) -> tuple[str, ...]:
    words = _words(name.rpartition(".")[2]) or _words(name)
    return tuple(map(_singular, [word for word in words if word not in _TABLE_NOISE] or words))


def is_calendar(table: str) -> bool:
    return bool(_CALENDARS.intersection(table_stem(table)[-1:]))


def points_to(name: ColumnName, table: str) -> float:
    """Weighs how well a column's name says that it refers to a table."""
    stem, target = name.stem, table_stem(table)
    if not stem or not target or name.is_measure:
        return 0
    if name.joined == "".join(target):
        return EXACT
    if stem[-len(target) :] == target or target[-len(stem) :] == stem:
        return STRONG
    if len(name.joined) == 1:
        return FAINT if name.is_marked and name.joined == target[-1][0] else 0
    head = stem[-2] if stem[-1] in _POINTERS and len(stem) > 1 else stem[-1]
    if _abbreviates(head, target[-1]) or _abbreviates(target[-1], head) or (len(target) == 1 and target[0] in stem):
        return LOOSE
    is_staff = target[-1] in _STAFF and not _STAFF_ROLES.isdisjoint(stem)
    is_person = target[-1] in _PEOPLE and not _PERSON_ROLES.isdisjoint(stem)
    return LOOSE if name.is_reference and (is_staff or is_person) else 0


def are_alike(name: ColumnName, key: ColumnName) -> bool:
    """Tells whether a column is named after a key, perhaps with a role in front."""
    return len(key.joined) > 1 and name.stem[-len(key.stem) :] == key.stem and name.is_measure == key.is_measure


@functools.lru_cache(maxsize=1 << 16)
def _abbreviates(short: str, word: str) -> bool:
    """Tells whether one word abbreviates the other, as `cust` does `customer` and `dept` does `department`."""
    if not _SHORTEST_ABBREVIATION <= len(short) <= len(word) or short[0] != word[0]:
        return False
    letters = iter(word)
    return word.startswith(short) or (not set(short[2:]) & set("aeiou") and all(each in letters for each in short))
