"""Turns a data contract into Assay's rules, and names what it leaves out."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from assay.documents import DocumentModel, MistakeError
from assay.engine import quote_name, quote_text
from assay.engine.expressions import vet
from assay.errors import AssayError
from assay.quality.rules.base import literal, text_list
from assay.quality.rules.cell_rules import valid_date_format, valid_pattern
from assay.quality.rules.imported.contract_model import Contract, ContractProperty, Quality, Relationship, SchemaObject
from assay.quality.rules.imported.translation import TableTranslation, Translation

_TYPES = {"number": "decimal", **{name: name for name in ("integer", "boolean", "date", "timestamp", "time")}}
_FORMATS = {"email": "email", "uuid": "uuid"}
_BOUNDS = {"minimum": "min", "maximum": "max", "exclusive_minimum": "above", "exclusive_maximum": "below"}
_OLD_METRICS = {"duplicateCount": "duplicateValues", "validValues": "invalidValues", "nullCheck": "nullValues"}
_SIMPLE_QUERY = re.compile(r"(?is)\s*select\s+(.+?)(?:\s+as\s+\w+)?\s+from\s+(\S+?)(?:\s+where\s+(.+?))?[\s;]*")
_MOST_QUERY_CHARACTERS = 1_000


def translate(*translations: Translation) -> None:
    for out in translations:
        _translate(out)


def _translate(out: Translation) -> None:
    contract = out.document.as_model(Contract)
    out.settings["any_name"] = True
    for each in contract.objects:
        if _physical(each) in out.tables:
            raise out.document.error(each.line, f"The table {_physical(each)!r} is described twice. Keep one.")
        _Table(contract, each, out.table(_physical(each), each.line))
    out.not_checked += [f"The service level {level.get('property')}" for level in contract.sla_properties]


def _physical(element: SchemaObject | ContractProperty) -> str:
    return element.physical_name or element.name


def _flattened(properties: list[ContractProperty], prefix: str = "") -> Iterator[tuple[str, ContractProperty]]:
    """Readers give each field of an object a column of its own."""
    for each in properties:
        if each.properties:
            yield from _flattened(each.properties, f"{prefix}{_physical(each)}.")
        yield prefix + _physical(each), each


def _values(given: Any) -> list[str]:
    """Gives the entries of a list that are not null."""
    listed = given if isinstance(given, list) else [given]
    return [value for value in listed if isinstance(value, str) and value not in ("null", "~")]


def _is_valid(text: Any, validate: Callable[[str], str] = valid_pattern) -> bool:
    try:
        return isinstance(text, str) and bool(validate(text))
    except MistakeError:
        return False


class _Table:
    """The rules and metrics that one table of a contract asks for, and what of it is not checked."""

    def __init__(self, contract: Contract, table: SchemaObject, out: TableTranslation) -> None:
        self._contract, self._table, self._out = contract, table, out
        flat = list(_flattened(table.properties))
        self._columns = {name: each for name, each in flat if not each.properties}
        if self._columns:
            self._add(table, {"columns": list(self._columns)})
        if key := [name for name, each in self._columns.items() if each.primary_key]:
            self._add(table, self._unique(sorted(key, key=lambda name: self._columns[name].primary_key_position)))
        for name, each in flat:
            if not each.properties:
                self._property(name, each)
            elif each.required or each.unique or each.quality or each.relationships or each.logical_type_options:
                self._skip(name, "what is asked of the object as a whole")
        for link in table.relationships:
            self._relationship(link, [self._target(text) for text in link.from_ or ()])
        for quality in table.quality:
            self._quality(quality, None)
        if any(each.physical_type for each in self._columns.values()):
            self._skip(None, "the columns' physicalType")

    def _add(self, part: DocumentModel, keys: dict[str, Any]) -> None:
        self._out.add(part.line, keys)

    def _skip(self, column: str | None, what: str) -> None:
        self._out.skip(column, what)

    def _are_strings(self, columns: Sequence[str]) -> bool:
        """Strings are compared as stored: `1.10` is not `1.1`, and an empty one is a value."""
        return all(name in self._columns and self._columns[name].logical_type == "string" for name in columns)

    def _null_is_only_null(self, column: str) -> bool:
        """`N/A` is a string like any other. Among numbers or dates, it is how a file spells null."""
        return self._columns[column].logical_type in (None, "string")

    def _unique(self, key: list[str]) -> dict[str, Any]:
        return {"unique": key, "as_stored": self._are_strings(key)}

    def _one_of(self, column: str, values: list[str]) -> dict[str, Any]:
        are_words = self._null_is_only_null(column) and not any(map(literal, values))
        return {"column": column, "in": values, "as_stored": are_words or self._are_strings([column])}

    def _property(self, name: str, each: ContractProperty) -> None:
        if each.required or each.primary_key:
            self._add(each, {"required": name, "as_stored": self._null_is_only_null(name)})
        if each.unique and [other for other in self._columns.values() if other.primary_key] != [each]:
            self._add(each, self._unique([name]))
        options = dict(each.logical_type_options or ())
        if each.logical_type in ("date", "timestamp", "time") and options.get("format"):
            if _is_valid(options["format"], valid_date_format):
                self._add(each, {"column": name, "type": each.logical_type, "format": options.pop("format")})
            else:
                self._skip(name, f"the logicalType {each.logical_type}")
        elif each.logical_type in _TYPES:
            self._add(each, {"column": name, "type": _TYPES[each.logical_type]})
        elif each.logical_type not in (None, "string"):
            self._skip(name, f"the logicalType {each.logical_type}, and what it holds")
        if values := _values([entry.value for entry in each.enum]):
            self._add(each, self._one_of(name, values))
        self._options(name, each, {key: value for key, value in options.items() if value is not None})
        for link in each.relationships:
            self._relationship(link, [(_physical(self._table), name)])
        for quality in each.quality:
            self._quality(quality, name)

    def _options(self, name: str, each: ContractProperty, options: dict[str, Any]) -> None:
        column = quote_name(name)
        bounds = {key: options.pop(word) for word, key in _BOUNDS.items() if literal(options.get(word, ""))}
        for inclusive, exclusive, word in ("min", "above", "exclusive_minimum"), ("max", "below", "exclusive_maximum"):
            # In 3.0 these are switches on the other bound.
            switch = options.pop(word, "false").lower()
            if switch == "true" and inclusive in bounds:
                bounds[exclusive] = bounds.pop(inclusive)
            elif switch != "false":
                options[word] = switch
        if bounds:
            self._add(each, {"column": name, **bounds})
        if lengths := {key: options.pop(f"{key}_length") for key in ("min", "max") if f"{key}_length" in options}:
            self._add(each, {"column": name, "length": lengths, "as_stored": True})
        if _is_valid(options.get("pattern")):
            self._add(each, _pattern_rule(name, options.pop("pattern")))
        if options.get("format") in _FORMATS:
            self._add(each, {"column": name, "class": _FORMATS[options.pop("format")], "as_stored": True})
        if step := literal(options.get("multiple_of", "")):
            label = f"{name} is a multiple of {options.pop('multiple_of')}"
            self._add(each, {"name": label, "description": label, "check": _is_multiple(column, step)})
        for word in options:
            self._skip(name, "the option " + re.sub("_(.)", lambda match: match[1].upper(), word))

    def _target(self, reference: str) -> tuple[str, str] | None:
        """Finds the table and column in `orders.id` or `schema/orders/properties/id`."""
        match = re.fullmatch(r"/?schema/([^/]+)/properties/([^/]+)|([^./#]+)\.([^./#]+)", reference)
        table, column = filter(None, match.groups()) if match else ("", "")
        for each in self._contract.objects:
            if table not in (each.id, each.name, each.physical_name):
                continue
            for field in each.properties:
                if column in (field.id, field.name, field.physical_name):
                    return _physical(each), _physical(field)
        return None

    def _relationship(self, link: Relationship, ours: list[tuple[str, str] | None]) -> None:
        own, theirs = _physical(self._table), [self._target(text) for text in link.to]
        columns = [column for table, column in filter(None, ours) if table == own]
        targets = [target for target in theirs if target]
        parents = {table for table, _ in targets}
        if not len(columns) == len(ours) == len(targets) == len(theirs) or len(parents) > 1:
            self._skip(None, f"the relationship to {', '.join(link.to)}")
            return
        parent = {"table": None if own in parents else parents.pop(), "column": [name for _, name in targets]}
        self._add(link, {"column": columns, "references": parent, "as_stored": self._are_strings(columns)})

    def _quality(self, quality: Quality, column: str | None) -> None:
        metric = quality.metric or _OLD_METRICS.get(quality.rule or "", quality.rule)
        title = quality.name or quality.id or metric or f"on line {quality.line}"
        bounds, unless = _bounds(quality)
        is_warning = (quality.severity or "").lower() in ("info", "warn", "warning")
        common = {"name": quality.name or quality.id, "severity": "warning" if is_warning else None}
        value, rule, where = None, None, None
        if quality.type == "sql":
            value, where = self._simple_query(quality.query or "", column)
        elif quality.type == "library" and (quality.unit or "rows") in ("rows", "percent"):
            value, rule = self._library(quality, metric, column)
            if value and quality.unit == "percent":
                value = f"100 * ({value}) / greatest(count(*), 1)"

        allows_none = not unless and (
            bounds in ({"min": "0", "max": "0"}, {"max": "0"}) or (not bounds and quality.rule)
        )
        if rule and allows_none:
            self._add(quality, rule | {key: value for key, value in common.items() if value})
        elif value and (bounds or unless):
            common["name"] = common["name"] or f"{metric or 'query'}{f' of {column}' if column else ''}"
            keys = {"check": f"NOT ({unless.format(value=f'({value})')})"} if unless else {"value": value, **bounds}
            as_stored = rule["as_stored"] if rule else self._is_about_strings(value, where)
            self._add(quality, {**common, **keys, "where": where, "as_stored": as_stored})
        else:
            self._skip(column, f"the {quality.type} quality rule {title}")

    def _library(
        self, quality: Quality, metric: str | None, name: str | None
    ) -> tuple[str | None, dict[str, Any] | None]:
        """Gives what the metric counts as SQL, and the rule that finds those rows."""
        arguments, column = quality.arguments, quote_name(name or "")
        by_name = {each.name: physical for physical, each in self._columns.items()}
        key = [name] if name else [by_name.get(each, each) for each in _values(arguments.get("properties"))]
        valid = _values(arguments.get("validValues") or quality.valid_values)
        if metric == "rowCount":
            return "count(*)", None
        if metric == "duplicateValues" and key:
            filled = f"FILTER (WHERE {' AND '.join(f'{quote_name(part)} IS NOT NULL' for part in key)})"
            rule = self._unique(key)
            parts = ", ".join(_compared_as(rule, part) for part in key)
            return f"count(*) {filled} - count(DISTINCT ({parts})) {filled}", rule
        if name and metric == "missingValues" and (marks := _values(arguments.get("missingValues"))):
            fails = f"{column} IS NULL OR {column} IN ({text_list(marks)})"
            rule = {"name": f"{name} is not missing", "check": f"NOT ({fails})"}
            return f"count(*) FILTER (WHERE {fails})", rule | {"as_stored": self._null_is_only_null(name)}
        if name and metric in ("nullValues", "missingValues"):
            # Given no list, `missingValues` means blanks and the usual placeholders, as Assay's `required` does.
            is_null = metric == "nullValues" or "missingValues" in arguments
            rule = {"required": name, "as_stored": is_null and self._null_is_only_null(name)}
            return f"count(*) FILTER (WHERE {column} IS NULL)", rule
        if name and metric == "invalidValues" and valid and "pattern" not in arguments:
            rule = self._one_of(name, valid)
            return f"count(*) FILTER (WHERE {_compared_as(rule, name)} NOT IN ({text_list(valid)}))", rule
        if name and metric == "invalidValues" and not valid and _is_valid(arguments.get("pattern")):
            rule = _pattern_rule(name, arguments["pattern"])
            return f"count(*) FILTER (WHERE NOT {rule['check']})", rule
        return None, None

    def _is_about_strings(self, *expressions: str | None) -> bool:
        """Tells whether the SQL reads a column that the contract calls a string, and none of another type."""
        types = {name.casefold(): each.logical_type for name, each in self._columns.items()}
        read = {types.get(name.casefold()) for sql in expressions if sql for name in vet(sql).columns}
        return read - {None} == {"string"}

    def _simple_query(self, query: str, column: str | None) -> tuple[str | None, str | None]:
        """Gives the aggregate and the condition of `SELECT ... FROM {object} WHERE ...`."""
        query = re.sub(r"\$?\{(property|column|field)\}", lambda _: quote_name(column or ""), query)
        query = re.sub(
            r"\$?\{(object|table|model)\}", "{object}", " ".join(filter(None, map(str.strip, query.split("\n"))))
        )
        match = _SIMPLE_QUERY.fullmatch(query) if len(query) <= _MOST_QUERY_CHARACTERS and "--" not in query else None
        if not match or match[2].strip('"') not in ("{object}", self._table.name, self._table.physical_name):
            return None, None
        try:
            is_simple = vet(match[1]).aggregates and not (match[3] and vet(match[3]).aggregates)
        except AssayError:
            is_simple = False
        return (match[1], match[3]) if is_simple else (None, None)


def _pattern_rule(name: str, pattern: str) -> dict[str, Any]:
    """As in JSON Schema, a pattern may match any part of a value."""
    test = f"regexp_matches({quote_name(name)}, {quote_text(pattern)})"
    return {"name": f"{name} matches {pattern}", "check": test, "as_stored": True}


def _compared_as(rule: dict[str, Any], column: str) -> str:
    """Names the column in SQL, so that it compares as it does in this rule."""
    return quote_name(column) + ("::VARCHAR" if rule["as_stored"] else "")


def _is_multiple(column: str, step: str) -> str:
    """A float is judged by the digits that it prints as: in binary, 0.3 is no multiple of 0.1."""
    is_float = f"typeof({column} + 0) IN ('FLOAT', 'DOUBLE') AND abs({column}) < 1e19"
    printed = f"({column} + 0)::VARCHAR::DECIMAL(38, 18)"
    return f"CASE WHEN {is_float} THEN {printed} % {step} = 0 ELSE {column} % {step} = 0 END"


def _bounds(quality: Quality) -> tuple[dict[str, str], str | None]:
    """Gives bounds that must hold, and a condition on `{value}` that must not. The standard's "between" is strict."""
    above, below = quality.must_be_between or (None, None)
    given = [("min", quality.must_be), ("min", quality.must_be_greater_or_equal_to)]
    given += [("max", quality.must_be), ("max", quality.must_be_less_or_equal_to)]
    given += [("above", above), ("above", quality.must_be_greater_than)]
    given += [("below", below), ("below", quality.must_be_less_than)]
    bounds = [(key, bound) for key, bound in given if bound is not None]
    excluded = [("=", quality.must_not_be)] if quality.must_not_be else []
    excluded += zip("><", quality.must_not_be_between or (), strict=False)
    is_mixed = len(dict(bounds)) < len(bounds) or (bounds and excluded) or len(excluded) > 2
    if is_mixed or not all(literal(bound) for _, bound in (*bounds, *excluded)):
        return {}, None
    return dict(bounds), " AND ".join(f"{{value}} {sign} {literal(bound)}" for sign, bound in excluded) or None
