"""Which columns to compare, and as what: from their classes, their statistics and, to break ties, their headers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pyarrow.compute as pc

from assay.matching import standard
from assay.profiling.column import ColumnStudy
from assay.values.buffers import as_numpy
from assay.values.centuries import usual_latest_year
from assay.values.counted import Counted
from assay.values.types import USUAL_LATEST_YEAR

_BY_CLASS = {
    **{
        name: name
        for name in ("first_name", "last_name", "full_name", "email", "phone", "url", "postal_code", "gender")
    },
    "street_address": "address",
    "domain": "url",
    "latitude": "number",
    "longitude": "number",
    **dict.fromkeys(["city", "country", "us_state"], "text"),
}
_BY_HEADER = {
    "first_name": r"^(first|given|fore|f) ?(name|nm)$|^(first|given)$",
    "last_name": r"^(last|family|sur|l) ?(name|nm)$|^(last|family)$",
    "full_name": "^(姓名|氏名)$",
    "phone": r"phone|电话|電話|手机|телефон|\b(tel|fax|mobile|cell)\b",
    "email": r"\be ?mail\b",
    "postal_code": r"\b(zip|zipcode|postcode|postal|plz)\b",
    "address": r"\b(address|addr|street)\b",
}
_NAMING = r"name\b|\b(title|company|organi[sz]ation|business|firm|site|vendor|supplier)\b"
_BORN = r"birth|出生|生年月日|рожд|\b(dob|born|geburtsdatum|naissance|nacimiento)\b"
_OFFICIAL_ID = r"\b(ssn|soc sec|social security|national|tax|vat|passport|nhs|licen[cs]e|ein|tin|duns|npi|doi)\b"
_BOOKKEEPING = r"\b(created|updated|modified|changed|inserted|loaded|imported)\b"
_ROW_ID = r"(^|\b)(id|key|pk|row|index|no|nr|number)$"
_SUFFIX = r"suffix|\b(sfx|suff?|generation(al)?)\b"
_OWN_NAME_WORDS = {"name", "full", "fullname", "display", "legal"}
_WELL_FILLED = 0.6
_MOST_SUFFIXES = 200
"""Distinct values. A column with more holds something else."""


@dataclass(frozen=True)
class MatchColumn:
    name: str
    role: str
    filled: float
    variety: float
    """Higher where the values are more often unique, and longer."""
    values: Counted
    """A sample."""
    day_first: bool = False
    latest_year: int = USUAL_LATEST_YEAR
    tells: Literal["name", "family", "birth", "place", "number"] | None = None
    """What it says of who the entity is. Relatives, neighbours and branches differ in one of these."""
    is_part: bool = False
    """Its value is a part of the column's full name."""
    beside: frozenset[str] = frozenset()
    """The names of all its table's columns, in lower case."""

    @property
    def header(self) -> str:
        return header_words(self.name)


@dataclass(frozen=True)
class Unused:
    table: str
    column: str
    reason: str


def header_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def columns_of(
    table: str, studies: Iterable[ColumnStudy], *, stands_alone: bool
) -> tuple[list[MatchColumn], list[Unused]]:
    """Where a table does not stand alone, a value that it holds once may still be in another."""
    columns, unused = [], []
    for study in studies:
        column = _column(study)
        if reason := _reason_to_leave(study, column.role, stands_alone=stands_alone):
            unused.append(Unused(table, column.name, reason))
        else:
            columns.append(column)
    names = frozenset(name.casefold() for name in (*(each.name for each in columns), *(each.column for each in unused)))
    return [replace(column, beside=names) for column in _with_subject(columns)], unused


def reconsidered(columns: Sequence[MatchColumn], studies: Iterable[ColumnStudy]) -> list[MatchColumn]:
    """The same columns, with the roles that a study of just some of their rows gives them."""
    before = {column.name: column for column in columns}
    again = []
    for new in map(_column, studies):
        old = before[new.name]
        again.append(replace(new, day_first=old.day_first, latest_year=old.latest_year, beside=old.beside))
    return _with_subject(again)


def _column(study: ColumnStudy) -> MatchColumn:
    profile, role, filled = study.profile, _role(study), _filled_rows(study)
    is_sensitive = bool(study.data_class and study.data_class.sensitive)
    is_official = role == "code" and (is_sensitive or bool(re.search(_OFFICIAL_ID, header_words(profile.name))))
    return MatchColumn(
        profile.name,
        role,
        filled=filled / max(study.counted.rows, 1),
        variety=profile.distinct / max(filled, 1) * (profile.length.mean if profile.length else 0) ** 0.5,
        values=study.sample,
        day_first=study.typing.day_first,
        # The header counts even if all years are whole, since another table or a later load may shorten them.
        latest_year=min(study.typing.latest_year, usual_latest_year(profile.name)),
        tells="number" if is_official else None,
    )


def _filled_rows(study: ColumnStudy) -> int:
    return study.counted.rows - study.profile.missing - study.profile.placeholders


def _role(study: ColumnStudy) -> str:
    profile, header = study.profile, header_words(study.profile.name)
    if _holds_generations(study, header):
        return "generation"
    if study.data_class:
        return _BY_CLASS.get(study.data_class.name, "code")
    if profile.type in ("date", "timestamp"):
        return "date" if profile.type == "date" or re.search(f"{_BORN}|{_BOOKKEEPING}", header) else "code"
    values = study.sample.trimmed.to_pylist() or [""]
    has_digits = sum(bool(re.search(r"\d", value)) for value in values) > 0.8 * len(values)
    is_wordy = sum(bool(re.search(r"[^\W\d]{3}.* | .*[^\W\d]{3}|[一-鿿]{3}", value)) for value in values) > 0.3 * len(
        values
    )
    if has_digits and re.search(_BORN, header) and profile.length and profile.length.mean >= 7:
        return "date"
    for role, pattern in _BY_HEADER.items():
        if (
            re.search(pattern, header)
            and (role not in ("phone", "postal_code") or has_digits)
            and (role != "address" or is_wordy)
        ):
            return role
    if profile.type == "decimal":
        return "number"
    return "code" if has_digits and not is_wordy else "text"


def _holds_generations(study: ColumnStudy, header: str) -> bool:
    """Grades and school years are junior and senior too. So the header must say suffix, or most cells be empty."""
    values = study.sample
    if study.profile.type != "text" or not 0 < len(values) <= _MOST_SUFFIXES:
        return False
    generations = standard.generation(values.trimmed)
    if re.search(_SUFFIX, header):
        return bool(pc.any(pc.not_equal(generations, "")).as_py())
    is_short = pc.match_substring_regex(values.trimmed, r"(?i)^[js]n?r\.?$")
    rows = values.counts[as_numpy(pc.not_equal(generations, ""))].sum()
    return bool(pc.any(is_short).as_py() and rows == values.rows < study.counted.rows / 2)


def _reason_to_leave(study: ColumnStudy, role: str, *, stands_alone: bool) -> str | None:
    profile, header = study.profile, header_words(study.profile.name)
    if not (filled := _filled_rows(study)):
        return "it is empty"
    if study.data_class and study.data_class.name == "secret":
        return "it holds secrets"
    if role == "date" and re.search(_BOOKKEEPING, header):
        return "it says when the row was written"
    if role == "code" and profile.distinct == filled and not re.search(_OFFICIAL_ID, header):
        is_counter = profile.type == "integer" and float(profile.max or 0) - float(profile.min or 0) < 2 * filled
        is_known = study.data_class is not None and study.data_class.name != "uuid"
        if (
            not is_known
            and filled == study.counted.rows
            and (is_counter or stands_alone or re.fullmatch(_ROW_ID, header))
        ):
            return "it numbers the rows"
    return None


def _with_subject(columns: list[MatchColumn]) -> list[MatchColumn]:
    """Finds what the rows are about. Other people's names in them, such as a director's, are plain names."""
    filled = [column for column in columns if column.filled >= _WELL_FILLED * max(each.filled for each in columns)]
    persons = [column for column in filled if column.role in ("first_name", "last_name", "full_name")]
    texts = [column for column in filled if column.role == "text" and column.variety > 0.3]
    named = [column for column in texts if re.search(_NAMING, column.header) and not re.search(_BORN, column.header)]
    first, last, full = (
        [each for each in persons if each.role == role] for role in ("first_name", "last_name", "full_name")
    )
    first.sort(key=lambda column: "middle" in column.header)
    leading = next((column for column in filled if column in (*full, *named)), None)
    leading = next((each for each in named if each.header == "title" and each.variety > 1), leading)
    if first and last:
        subject = [first[0], last[0]]
    elif leading:
        subject = [leading]
    else:
        subject = persons[:1] or sorted(texts, key=lambda column: -column.variety)[:1]
    is_person = bool(subject) and subject[0] in persons
    born = [
        each for role in ("date", "code") for each in columns if each.role == role and re.search(_BORN, each.header)
    ]

    def settled(column: MatchColumn) -> MatchColumn:
        if column in subject:
            return replace(
                column, role=column.role if is_person else "name", tells="name" if column is subject[0] else "family"
            )
        if is_person and column in born[:1]:
            return replace(column, tells="birth")
        if not is_person and column in [each for each in filled if each.role == "address"][:1]:
            return replace(column, tells="place")
        return replace(column, role="name") if column.role == "full_name" else column

    columns = list(map(settled, columns))
    return [*(part for column in columns for part in _parts(column)), *_generation_in_a_name(columns)]


def _generation_in_a_name(columns: Sequence[MatchColumn]) -> list[MatchColumn]:
    """Where `Jr` and `Sr` stand only in a name that is not split into its parts, they become a field of their own."""
    if any(column.role == "generation" for column in columns):
        return []
    own_words = _OWN_NAME_WORDS.union(*(column.header.split() for column in columns if column.tells == "family"))
    for column in columns:
        # A name under any other header may be someone else's, such as a parent's.
        if column.role == "name" and (column.tells == "name" or own_words.issuperset(column.header.split())):
            generations = standard.generation_of_full_name(column.values.trimmed).to_pylist()
            if {"jr", "sr"}.intersection(generations):
                return [replace(column, role="generation", tells=None, is_part=True)]
    return []


def _parts(column: MatchColumn) -> list[MatchColumn]:
    if column.role != "full_name":
        return [column]
    first = replace(column, role="first_name", is_part=True)
    return [first, replace(first, role="last_name", tells="family")]
