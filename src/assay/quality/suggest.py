"""Drafts a rules file from a table's profile.

A rule is worth suggesting if tomorrow's ordinary data will pass it. So each needs evidence that what it asks is no
accident of today's rows, and its limits leave room. The draft is then evaluated, so that today's data does pass.
"""

import copy
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml

from assay.documents import parse_document
from assay.engine import Table, quote_name
from assay.profiling.column import ColumnStudy
from assay.profiling.model import ColumnProfile, ProfileOptions
from assay.profiling.table import study_columns
from assay.quality.constraints import KEY_NAME, KeyConstraint, find_constraints
from assay.quality.model import RuleResult
from assay.quality.rules import evaluate
from assay.quality.rules.rule_set import RuleSet
from assay.sources import Found, Loaded, ReadContext, load
from assay.sources.model import Lines, ReadLog
from assay.sources.stored import Stored
from assay.values.calendar_words import MONTHS, WEEKDAYS
from assay.values.credentials import holds_secret
from assay.values.masking import Mask
from assay.values.placeholders import spells_null

_LINES_LISTED = 10
_FEWEST_CELLS = 20
_MOST_CATEGORIES = 60
_FEWEST_PER_CATEGORY = 5
_CELLS_PER_CATEGORY = 10
_CELLS_PER_RARE_CELL = 100
_LONGEST_CATEGORY = 60
_MOST_MISSING, _MOST_MISFITS, _MOST_WRONG = 0.2, 0.1, 0.05
"""The shares of today's rows that may be empty, lie outside a type or range, or break another rule."""
_ROOM_TO_GROW, _DEVIATIONS = 1.5, 5
"""A rule that some rows fail today allows half as many again, and five standard deviations of their count."""
_MOST_PERCENT_ALLOWED = 60
_TELLING_REPEATS = 10
"""Numbers are unique on purpose if chance would have made this many repeat."""
_CELLS_OF_A_LATER_KEY = 1_000
_USUAL_SHAPE_SHARE = 0.98
_LONG_TAIL = 10
"""Values that lie this many interquartile ranges out make any limit a guess."""
_HEADROOM = 5
_LARGEST_BOUNDED = 1e15
_NEVER_LISTED = re.compile(r"(?i)(^|[\W_])(id|uuid|guid)$")
"""Tomorrow brings new ids."""
_HEADER = """\
# Suggested by assay suggest. Read the rules, keep what is true of your data, and add what only you know.
# Use them with: assay check SOURCE --rules THIS_FILE
"""


@dataclass(frozen=True)
class Draft:
    """One suggested rule. `keys` is its entry in a rules file."""

    keys: dict[str, Any]
    reason: str
    """A comment for the file. It holds none of the user's text."""
    most_failing: float = _MOST_WRONG
    """Where more of today's rows fail, the rule does not describe the column."""


@dataclass(frozen=True)
class Suggestion:
    """The rules that are suggested for one table."""

    table: str
    malformed: Lines
    groups: list[list[Draft]]
    """The rules on the whole table, its keys and references, and then those of each column."""

    @property
    def warning(self) -> list[str]:
        """The lines that say why the table fails even these rules. There are none if it passes."""
        count = self.malformed.count
        if not count:
            return []
        lines = ", ".join(map(str, self.malformed.lines[:_LINES_LISTED])) + (", ..." if count > _LINES_LISTED else "")
        found = f"1 malformed row, on line {lines}" if count == 1 else f"{count:,} malformed rows, on lines {lines}"
        return [
            f"Warning: this table fails the check as it is. It has {found}.",
            "No rule can allow them: mend the file.",
        ]


def suggest_rules(tables: Sequence[Found], context: ReadContext, *, values: bool) -> list[Suggestion]:
    """Reads the tables, and drafts the rules of each. A reference may name any of them."""
    loads = [load(found, context) for found in tables]
    constraints = find_constraints(loads, {found.name for found in tables if found.is_view}, context)
    parents = [_without_reading_again(found, loaded) for found, loaded in zip(tables, loads, strict=True)]
    return [_for_table(loaded, constraints[loaded.name], parents, context, values) for loaded in loads]


def _without_reading_again(found: Found, loaded: Loaded) -> Found:
    """Gives a parent from the rows at hand, unless they are a sample. A pipe could not be read twice."""

    def read(log: ReadLog) -> Table:
        vars(log).update(vars(loaded.log), unnamed=[], notes=[])
        return loaded.table

    return found if loaded.sample else Found(found.name, found.location, read)


def _for_table(
    loaded: Loaded, constraints: Sequence[KeyConstraint], parents: Sequence[Found], context: ReadContext, values: bool
) -> Suggestion:
    names, typings = loaded.table.names, {}
    groups = [[Draft({"name": "expected columns", "columns": names}, "Add exact: true to forbid any others.")]]
    if loaded.table.rows:
        groups[0].append(Draft({"name": "not empty", "row_count": {"min": 1}}, "Raise this to catch a short load."))
    groups.append([_for_constraint(each, loaded.name) for each in constraints])
    for study in study_columns(loaded, context, ProfileOptions(top=_MOST_CATEGORIES), names):
        typings[study.profile.name] = study.typing
        own = [each for each in constraints if list(each.columns) == [study.profile.name]]
        groups.append(list(_for_column(study, loaded, own, values)))

    draft = Suggestion(loaded.name, loaded.log.malformed, _named_once(groups))
    rules = RuleSet(parse_document(as_yaml([draft]).encode(), Path("suggested rules")), is_stored=True)
    results = iter(evaluate(rules.for_table(loaded.name), loaded, context, typings, parents).rules)
    kept = [[_with_room(each, next(results)) for each in group] for group in draft.groups]
    return replace(draft, groups=[[each for each in group if each] for group in kept])


def _named_once(groups: list[list[Draft]]) -> list[list[Draft]]:
    """Keeps the first rule of each name. A key may be declared, and look like one too."""
    first: dict[str, Draft] = {}
    return [[each for each in group if first.setdefault(each.keys["name"], each) is each] for group in groups]


def _for_constraint(constraint: KeyConstraint, table: str) -> Draft:
    def listed(columns: Sequence[str]) -> str | list[str]:
        return columns[0] if len(columns) == 1 else list(columns)

    columns, label = listed(constraint.columns), " + ".join(constraint.columns)
    if constraint.parent is None:
        return Draft({"name": f"{label} is unique", "unique": columns}, constraint.reason, 0)
    place = {} if constraint.parent == table else {"table": constraint.parent}
    parent = {**place, "column": listed(constraint.parent_columns)}
    keys = {"name": f"{label} is in {constraint.parent}", "column": columns, "references": parent}
    return Draft(keys, constraint.reason)


def _with_room(draft: Draft, result: RuleResult) -> Draft | None:
    """Allows for the rows that fail today. It gives None if they are too many for the rule to be true."""
    failed, checked = result.failed, result.checked
    if failed is None or failed > draft.most_failing * checked:
        return None
    if not failed:
        return draft
    percent = 100 * (_ROOM_TO_GROW * failed + _DEVIATIONS * math.sqrt(failed)) / checked
    limit = math.ceil(percent) if percent > 1 else math.ceil(10 * percent) / 10
    if limit > _MOST_PERCENT_ALLOWED:
        return None
    keys = {**draft.keys, "max_failed": f"{limit:g}%"}
    return Draft(keys, f"{draft.reason} {failed:,} of {checked:,} rows fail today.")


def _for_column(
    study: ColumnStudy, loaded: Loaded, constraints: Sequence[KeyConstraint], values: bool
) -> Iterator[Draft]:
    """`constraints` are those on this column alone."""
    column, data_class, rows = study.profile, study.data_class, loaded.table.rows
    is_first, is_reference = column.name == loaded.table.names[0], any(each.parent for each in constraints)
    # The type of a workbook's or a JSON file's column comes from its cells, and so may differ tomorrow.
    is_typed = study.counted.stored_type is not None and loaded.log.stored.get(column.name, Stored()).type is not None
    name, filled = column.name, rows - column.missing - column.placeholders
    if filled and (filled == rows or rows >= _FEWEST_CELLS):
        reason = "Always filled." if filled == rows else "Mostly filled."
        yield Draft({"name": f"{name} is filled", "required": name}, reason, _MOST_MISSING)
    if column.unique >= filled > 1 and (why := _why_a_key(column, filled, is_first)):
        yield Draft({"name": f"{name} is unique", "unique": name, **_past_placeholders(study)}, why, 0)
    if study.mask.is_secret:  # even their shape or type would help a guess
        return
    if is_reference:  # The parent says which values are right, and new ones may come.
        return

    def rule(words: str, reason: str, **keys: Any) -> Draft:
        keys = {key.rstrip("_"): value for key, value in keys.items()}
        return Draft({"name": f"{name} {words}", "column": name, **keys, **_past_placeholders(study)}, reason)

    is_private = study.mask.is_sensitive or bool(data_class and data_class.personal)
    if values and not is_private and (categories := _categories(study, filled)):
        yield rule("is a known value", f"Each of these occurs at least {_FEWEST_PER_CATEGORY} times.", in_=categories)
    elif data_class and data_class.closed and column.type != "decimal":
        yield rule(f"is a valid {data_class.name.replace('_', ' ')}", "Its class.", class_=data_class.name)
    elif column.type not in ("text", "empty") and not (data_class or is_typed or study.typing.has_doubtful_misfits):
        yield replace(rule(f"is of the type {column.type}", "Its type.", type=column.type), most_failing=_MOST_MISFITS)
    if column.type == "text" and not (data_class and data_class.closed and data_class.name != "postal_code"):
        if pattern := _pattern(column, filled):
            yield rule("has its usual shape", "The values share one shape.", matches=pattern)
    elif column.mean is not None and not is_private and not study.typing.ambiguity and filled >= _FEWEST_CELLS:
        bounds = {} if column.negatives else {"min": 0}
        if values:
            bounds = _bounds(column)
        if pa.types.is_unsigned_integer(loaded.table.schema.field(name).type):
            bounds.pop("min", None)
        if bounds and not (constraints and is_typed):  # A typed key is no quantity.
            yield replace(
                rule("is in range", "With room for much larger values.", **bounds), most_failing=_MOST_MISFITS
            )


def _past_placeholders(study: ColumnStudy) -> dict[str, str]:
    """Gives a `where` that leaves out placeholders, which the rule on missing cells counts already."""
    column = study.profile
    would_count = any(column.type == "text" or not spells_null(text) for text in study.typing.placeholders)
    return {"where": f"{quote_name(column.name)} is not null"} if would_count else {}


def _why_a_key(column: ColumnProfile, cells: int, is_first: bool) -> str | None:
    """Gives the reason to think that a column without repeats is a key. Among a few prices or names, it is luck."""
    if column.type not in ("integer", "text"):
        return None
    if column.type == "integer" and column.min and column.max:
        repeats_by_chance = cells**2 / (2 * (int(float(column.max)) - int(float(column.min)) + 1))
        if repeats_by_chance >= _TELLING_REPEATS:
            return "No value repeats, though by chance many would."
    is_identifier = KEY_NAME.search(column.name) and column.class_ != "postal_code"
    if (is_identifier or column.class_ in ("uuid", "email")) and (is_first or cells >= _CELLS_OF_A_LATER_KEY):
        return "It looks like an identifier, and no value repeats."
    return None


def _categories(study: ColumnStudy, filled: int) -> list[str]:
    """Lists the values if even the rarest is frequent, so that a new one is unlikely. Periods always get new ones."""
    column = study.profile
    if column.type != "text" or column.distinct > _MOST_CATEGORIES:
        return []
    entries = [entry for entry in column.values if entry.value.strip() not in study.typing.placeholders]
    common = sorted(entry.value for entry in entries if entry.count >= _FEWEST_PER_CATEGORY)
    is_period = any(
        re.search(r"(19|20)\d\d|^(Q|H|W|KW|FY)\d", text) or text.lower() in MONTHS or text.lower() in WEEKDAYS
        for text in common
        if len(text) != 2 or not text.isalpha()
    )
    rare_cells = sum(entry.count for entry in entries if entry.count < _FEWEST_PER_CATEGORY)
    is_closed = len(common) > 1 and filled >= max(_CELLS_PER_RARE_CELL * rare_cells, _CELLS_PER_CATEGORY * len(common))
    is_harmless = all(len(text) <= _LONGEST_CATEGORY and max(study.mask, Mask.FOUND)(text) == text for text in common)
    return common if is_closed and is_harmless and not is_period and not _NEVER_LISTED.search(column.name) else []


def _pattern(column: ColumnProfile, filled: int) -> str | None:
    if not column.patterns or filled < _FEWEST_CELLS or column.distinct < _FEWEST_CELLS:
        return None
    shape = column.patterns[0]
    if holds_secret(shape.example or ""):
        return None
    if shape.count < _USUAL_SHAPE_SHARE * filled or not shape.pattern.isascii() or not re.search("9|AA", shape.pattern):
        return None
    # A counter that has no leading zero left will grow a digit.
    may_grow = column.unique >= filled and not re.search(r"(?<!\d)0\d+\D*$", column.min or "")
    parts = []
    for run in re.finditer(r"(.)\1*", shape.pattern, re.DOTALL):
        is_counter = may_grow and run[1] == "9" and "9" not in shape.pattern[run.end() :]
        symbol = {"9": r"\d", "A": "[A-Z]", "a": "[a-z]", "-": "-", " ": " "}.get(run[1]) or re.escape(run[1])
        length = len(run[0])
        if is_counter:
            parts.append(f"{symbol}{{{length},}}")
        else:
            parts.append(f"{symbol}{{{length}}}" if length > 1 else symbol)
    return "".join(parts)


def _bounds(column: ColumnProfile) -> dict[str, int]:
    """Gives round limits that show no cell, far enough out to pass growth and near enough to catch a slip of unit."""
    assert column.min
    assert column.max
    low, high, q1, q3 = (float(figure or 0) for figure in (column.min, column.max, column.q1, column.q3))
    bounds = {"min": 0} if low >= 0 else {}
    has_long_tail = high > q3 + _LONG_TAIL * (q3 - q1) or low < q1 - _LONG_TAIL * (q3 - q1)
    is_counter = column.type == "integer" and (KEY_NAME.search(column.name) or column.unique == column.distinct)
    largest = max(high, -low)
    if has_long_tail or is_counter or not 0 < largest < _LARGEST_BOUNDED:
        return bounds
    unit = 10 ** max(0, math.floor(math.log10(_HEADROOM * largest)))
    limit = next(step * unit for step in (1, 2, 5, 10) if step * unit >= _HEADROOM * largest)
    return {"min": -limit, **bounds, "max": limit}


class _OneLineDumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_plain = data.isprintable() and not re.fullmatch(r"[-+.\d]+", data)  # editors take 089 for a number
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_plain else '"')


_OneLineDumper.add_representer(str, _OneLineDumper.represent_str)


def one_line(value: Any) -> str:
    """Writes a value as YAML on one line, such as `{name: id is unique, unique: id}`."""
    options: dict[str, Any] = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False, "width": 1 << 30}
    return str(yaml.dump([value], Dumper=_OneLineDumper, **options)).removeprefix("[").removesuffix("]\n")


def as_dict(suggestions: Sequence[Suggestion]) -> dict[str, Any]:
    """Gives the rules in the form of a file. Those of a single table stand at the top, to fit it under any name."""
    sections = {
        each.table: {"rules": [copy.deepcopy(draft.keys) for group in each.groups for draft in group]}
        for each in suggestions
    }
    return sections[suggestions[0].table] if len(suggestions) == 1 else {"tables": sections}


def as_yaml(suggestions: Sequence[Suggestion]) -> str:
    """Gives the file that `as_dict` describes, with the reason for each rule in a comment."""
    if len(suggestions) == 1:
        return "\n".join([_HEADER, *_section_lines(suggestions[0], indent="")])
    lines = [_HEADER, "tables:"]
    for each in suggestions:
        lines += [f"  {one_line(each.table)}:", *_section_lines(each, indent="    ")]
    return "\n".join(lines)


def _section_lines(suggestion: Suggestion, indent: str) -> Iterator[str]:
    for line in suggestion.warning:
        yield f"{indent}# {line}"
    yield f"{indent}rules:"
    for group in filter(None, suggestion.groups):
        for draft in group:
            yield f"{indent}  - {one_line(draft.keys)}  # {draft.reason}"
        yield ""
