"""Pairs the tables of two sources, and the columns of two tables, by their names."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from assay.errors import AssayError, unknown_name
from assay.phrases import first_few
from assay.sources import Found, ReadContext
from assay.sources.databases.source_table import database_table
from assay.sources.names import fits_pattern
from assay.sources.tables import every_table, is_picked, with_own_names

_TABLES_NAMED = 10


class TablePairs(NamedTuple):
    pairs: list[tuple[Found, Found]]
    only_left: list[str]
    only_right: list[str]
    every: Sequence[Found] = ()
    """All tables of both sources, which no output may replace."""


def pair_names(left: Sequence[str], right: Sequence[str], *further: Callable[[str], str]) -> dict[str, str]:
    """Pairs equal names, then those that differ in letter case, and then also in separators, as `OrderID`, `order_id`.

    A spelling that two names of one side share pairs neither. The result is in the order of `left`.
    """
    paired: dict[str, str] = {}
    for spelling in (str, str.casefold, _squeezed, *further):
        taken = set(paired.values())
        own = _unambiguous([name for name in left if name not in paired], spelling)
        others = _unambiguous([name for name in right if name not in taken], spelling)
        paired |= {own[each]: others[each] for each in own.keys() & others.keys()}
    return {name: paired[name] for name in left if name in paired}


def _unambiguous(names: Sequence[str], spelling: Callable[[str], str]) -> dict[str, str]:
    counts = Counter(map(spelling, names))
    return {spelling(name): name for name in names if counts[spelling(name)] == 1}


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name).casefold()


def _without_schema(name: str) -> str:
    return _squeezed(name.rpartition(".")[2])


def spelt(name: str, names: Iterable[str]) -> str | None:
    """Gives the one of `names` that a user means."""
    return pair_names([name], list(names)).get(name)


def named_by(pattern: str, names: Sequence[str]) -> list[str]:
    """Gives the one name that a user means, or else all that fit the pattern."""
    exact = spelt(pattern, names)
    return [exact] if exact else [name for name in names if fits_pattern(name, pattern)]


def pair_tables(left: object, right: object, context: ReadContext, *, hidden: bool) -> TablePairs:
    """Pairs the tables that `--table` picks. Its pattern may also be two, as in `orders=orders_v2` or `a.*=b.*`.

    With `hidden`, a database's tables that cannot be read are paired too, so that none is passed over in silence.
    """
    patterns = context.options.tables
    context = replace(context, options=replace(context.options, tables=_with_halves(patterns)))
    lefts, rights = (
        _with_unreadable(with_own_names(every_table([source], context)), hidden) for source in (left, right)
    )
    is_lone = _is_one_file(left, lefts), _is_one_file(right, rights)
    parts = [_picked(pattern, lefts, rights, is_lone) for pattern in patterns] or [_paired(lefts, rights, is_lone)]
    pairs = {(one.name, other.name): (one, other) for part in parts for one, other in part.pairs}
    only_left = dict.fromkeys(name for part in parts for name in part.only_left)
    only_right = dict.fromkeys(name for part in parts for name in part.only_right)
    return TablePairs(list(pairs.values()), list(only_left), list(only_right), [*lefts, *rights])


def _with_unreadable(tables: list[Found], is_wanted: bool) -> list[Found]:
    listed, there = {found.name for found in tables}, database_table(tables[0])
    others = [found for name, found in there.neighbours.items() if name not in listed] if there and is_wanted else []
    return [*tables, *(found for found in others if (own := database_table(found)) and own.table.obstacle)]


def _with_halves(patterns: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*patterns, *(half for pattern in patterns for half in pattern.split("=", 1))]))


def _is_one_file(source: object, tables: Sequence[Found]) -> bool:
    """Tells a source that is one table from a database or a folder that happens to hold only one."""
    if len(tables) > 1 or database_table(tables[0]):
        return False
    return not isinstance(source, str | os.PathLike) or Path(source).expanduser() != Path(tables[0].location).parent


def _picked(pattern: str, lefts: Sequence[Found], rights: Sequence[Found], is_lone: tuple[bool, bool]) -> TablePairs:
    """A pattern does not apply to a source that is one table, so `--table` can say which of the others that is."""
    if "=" in pattern and not any(is_picked(found, pattern) for found in (*lefts, *rights)):
        own, others = map(_required, pattern.split("=", 1), (lefts, rights))
        return _paired(own, others, is_lone)
    _required(pattern, [*lefts, *rights])
    own, others = (
        [found for found in side if lone or is_picked(found, pattern)]
        for side, lone in zip((lefts, rights), is_lone, strict=True)
    )
    return _paired(own, others, is_lone) if any(is_lone) else _by_name(own, others)


def _required(pattern: str, tables: Sequence[Found]) -> list[Found]:
    if not (picked := [found for found in tables if is_picked(found, pattern)]):
        raise unknown_name("table", pattern, dict.fromkeys(found.name for found in tables))
    return picked


def _paired(lefts: Sequence[Found], rights: Sequence[Found], is_lone: tuple[bool, bool]) -> TablePairs:
    """A source that is one table is compared with the table of its name, and lacks none of the others."""
    if len(lefts) == len(rights) == 1:
        return TablePairs([(lefts[0], rights[0])], [], [])
    named = _by_name(lefts, rights)
    if not any(is_lone):
        return named
    if not named.pairs:
        lone, many = (named.only_left, named.only_right) if is_lone[0] else (named.only_right, named.only_left)
        choices = f": {first_few(many, _TABLES_NAMED)}" if many else ""
        raise AssayError(f"No table on the other side is named like {lone[0]!r}. Pick one with --table{choices}.")
    return TablePairs(named.pairs, [], [])


def _by_name(lefts: Sequence[Found], rights: Sequence[Found]) -> TablePairs:
    own, others = ({found.name: found for found in side} for side in (lefts, rights))
    names = pair_names(list(own), list(others), _without_schema)
    pairs = [(own.pop(one), others.pop(other)) for one, other in names.items()]
    return TablePairs(pairs, list(own), list(others))
