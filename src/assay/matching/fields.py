"""From the tables' columns to the model's fields: lined up, without repeats, and with their filler known."""

import difflib
import itertools
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.matching.columns import MatchColumn
from assay.matching.model import MOST_FIELDS, Field, person_name_fields
from assay.matching.records import standardised
from assay.values.buffers import as_numpy
from assay.values.types import USUAL_LATEST_YEAR

_VAGUE_ROLES = ("text", "code")
_ROWS_READ = 1_000
_MOSTLY_UNIQUE = ("email", "phone", "code", "date", "address")


def lined_up(tables: Sequence[Sequence[MatchColumn]]) -> list[list[MatchColumn]]:
    """Groups of columns that mean the same, with at most one from each table."""
    groups: list[list[MatchColumn]] = []
    for every in tables:
        columns = [group[0] for group in _fullest([[column] for column in every])]
        known, values = [_values(group[0]) for group in groups], [_values(column) for column in columns]
        fits = [
            (-_fit(groups[group][0], known[group], columns[column], values[column]), group, column)
            for group, column in itertools.product(range(len(groups)), range(len(columns)))
        ]
        placed: dict[int, int] = {}
        for fit, group, column in sorted(fits):
            if -fit >= 0.5 and column not in placed and group not in placed.values():
                placed[column] = group
                groups[group].append(columns[column])
        groups += [[column] for number, column in enumerate(columns) if number not in placed]
    return _fullest(groups)


def _fullest(groups: list[list[MatchColumn]]) -> list[list[MatchColumn]]:
    if len(groups) <= MOST_FIELDS:
        return groups
    return sorted(groups, key=lambda group: -sum(bool(each.tells) + each.filled for each in group))[:MOST_FIELDS]


def is_linked(columns: Sequence[MatchColumn], groups: Sequence[Sequence[MatchColumn]]) -> bool:
    """Whether another table has one of the columns that could say who this one's rows are."""
    telling = [each for each in columns if each.tells or each.role in ("email", "phone", "address")] or columns
    return any(each is own for group in groups if len(group) > 1 for each in group for own in telling)


def never_repeating(sample: pa.RecordBatch, fields: Sequence[Field], identifying: Collection[str]) -> list[str]:
    codes = (field.name for field in fields if field.role == "code" and field.name not in identifying)
    return [name for name in codes if pc.count_distinct(sample[name]) == pc.count(sample[name])]


def _values(column: MatchColumn) -> set[str]:
    field = field_of([column], ())
    batch = pa.record_batch([column.values.text], [column.name])
    return {
        word for value in standardised(batch, [field], {})[field.name].drop_null().to_pylist() for word in value.split()
    }


def _fit(one: MatchColumn, its_values: set[str], other: MatchColumn, values: set[str]) -> float:
    own, its = one.name.casefold(), other.name.casefold()
    if own != its and own in other.beside and its in one.beside:  # a field could not say which to read
        return 0
    if one.header == other.header and (one.role == other.role or not (one.is_part or other.is_part)):
        return 10
    is_vague = one.role in _VAGUE_ROLES or other.role in _VAGUE_ROLES
    if one.role != other.role and (not is_vague or one.is_part or other.is_part):
        return 0
    shared = len(its_values & values) / max(min(len(its_values), len(values)), 1)
    spelling = difflib.SequenceMatcher(None, one.header, other.header).ratio()
    return (
        3 * shared
        + 0.6 * spelling**2
        + (3 if one.role == "address" else 0.5) * (not is_vague)
        + 0.5 * (one.tells is not None and one.tells == other.tells)
    )


def field_of(group: Sequence[MatchColumn], taken: Collection[str]) -> Field:
    role = next((column.role for column in group if column.role not in _VAGUE_ROLES), group[0].role)
    name = next((column.name.lstrip("#") for column in group if not column.is_part), "") or role
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    day_first = role == "date" and group[0].day_first
    # A table reads the first of these that it has, so a name that another has for something else comes last.
    group = sorted(
        group, key=lambda one: any(one.name.casefold() in each.beside - {each.name.casefold()} for each in group)
    )
    return Field(
        name=name,
        role=role,
        columns=list(dict.fromkeys(column.name for column in group if not column.is_part)),
        full_names=list(dict.fromkeys(column.name for column in group if column.is_part)),
        day_first=day_first,
        latest_year=min(column.latest_year for column in group) if role == "date" else USUAL_LATEST_YEAR,
    )


def with_latest_year(fields: Sequence[Field], given: int | None) -> list[Field]:
    """A year that the user gives overrules what the columns or a model say of the century."""
    return [
        field.model_copy(update={"latest_year": given}) if given and field.role == "date" else field for field in fields
    ]


def repeating(sample: pa.RecordBatch, fields: Sequence[Field], identifying: Collection[str]) -> list[str]:
    """The fields whose words stand in other fields of the same row, as a full name's do in its parts."""
    rows = sample.take(np.arange(0, len(sample), 1 + len(sample) // _ROWS_READ))
    words = {field.name: [set((value or "").split()) for value in rows[field.name].to_pylist()] for field in fields}
    is_needed = {field.name: field.name in identifying or field.role == "last_name" for field in fields}
    sizes = {name: sum(map(len, cells)) for name, cells in words.items()}
    generations = {field.name for field in fields if field.role == "generation"}
    found: list[str] = []
    for name in sorted([*reversed(words)], key=lambda name: (is_needed[name], -sizes[name])):
        others = [
            words[other] for other in words if other not in (name, *found) and is_needed[other] >= is_needed[name]
        ]
        repeated = sum(len(own & set().union(*rest)) for own, *rest in zip(words[name], *others, strict=True))
        if repeated >= 0.7 * sizes[name] > 0 and name not in generations:
            found.append(name)
    return found


def with_filler(field: Field, sample: pa.RecordBatch, subject: str | None) -> Field:
    """Where most values belong to a few rows each, one that fills very many, of many names, is none."""
    values = sample[field.name]
    distinct, times = values.drop_null().value_counts().flatten()
    if field.role not in _MOSTLY_UNIQUE or not len(counts := as_numpy(times)):
        return field
    usual = np.median(np.repeat(counts, counts))
    is_filler = pc.greater_equal(times, max(30 * usual, counts.sum() / 50))

    def has_many_names(value: str) -> bool:
        names = sample[subject or field.name].filter(pc.equal(values, value)).value_counts().field("counts")
        return not subject or bool(2 * pc.max(names).as_py() < pc.sum(names).as_py())

    return field.model_copy(update={"missing": sorted(filter(has_many_names, distinct.filter(is_filler).to_pylist()))})


def with_swaps(fields: Sequence[Field]) -> list[Field]:
    """First and last names get swapped, and so do neighbouring lines of an address, and two phone numbers."""
    swaps: dict[str, str] = {}
    if len(names := person_name_fields(fields)) == 2:
        swaps[names[0].name] = names[1].name
    for one, other in itertools.pairwise(fields):
        are_lines = one.role == "address" and one.name.rstrip("12") == other.name.rstrip("12")
        if (are_lines or one.role == other.role in ("phone", "email")) and one.name not in swaps.values():
            swaps[one.name] = other.name
    return [field.model_copy(update={"swaps_with": swaps.get(field.name)}) for field in fields]
