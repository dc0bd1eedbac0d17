"""Translates the components that combine columns, rows or tables."""

from assay.compat.datacleaner.component import Input, transformer
from assay.compat.datacleaner.plan import Branch, BranchColumn, kind_of
from assay.compat.datacleaner.properties import Property, enum, flag, split_array, unescape
from assay.compat.datacleaner.use import Use
from assay.errors import AssayError, unknown_name

_UNITS = Property("Units", "CoalesceUnit[]", required=True)
_FUNCTIONS = {"CONCAT_VALUES": "concatenate", "FIRST_VALUE": "first", "LAST_VALUE": "last", "CREATE_LIST": "list"}
_JOINS = {"LEFT_JOIN_MAX_ONE": "", "LEFT_JOIN": "left", "INNER_JOIN": "inner"}
"""The `kind` of join for each semantic. An empty one stands for the step `look-up`, which gives at most one match."""


def _units(use: Use) -> list[list[BranchColumn]]:
    """Returns the input columns of each unit, which are to be merged into one.

    A unit names its inputs by label or by path. A bare name stands for that column in every table.
    """

    def named(name: str) -> list[BranchColumn]:
        path = f".{name}".casefold()
        found = [each for each in use.columns if each.label.casefold() == name.casefold()]
        found = found or [each for each in use.columns if path.endswith(f".{each.table}.{each.label}".casefold())]
        found = found or [each for each in use.columns if path.endswith(f".{each.label}".casefold())]
        if not found:
            raise unknown_name("input", name, [each.label for each in use.columns], where="the property 'Units'")
        return found

    units = [[column for name in split_array(unit) for column in named(unescape(name))] for unit in use["Units"]]
    if not all(units):
        raise AssayError("Each of the 'Units' must name some inputs.")
    return units


def _common_kind(unit: list[BranchColumn]) -> str:
    return unit[0].kind if len({column.kind for column in unit}) == 1 else "text"


@transformer("Coalesce strings", Input("Input", "String", many=True), flag("Consider empty string as null", True))
def _coalesce_strings(use: Use) -> None:
    missing = "empty" if use["Consider empty string as null"] else "null"
    use.step("coalesce", columns=use.names, into=use.output("Coalesced string"), missing=missing)


@transformer(
    "Fuse / Coalesce fields",
    Input("Input", many=True),
    _UNITS,
    flag("Consider empty string as null", True),
    aliases=("Coalesce multiple fields",),
)
def _coalesce(use: Use) -> None:
    missing = None if use["Consider empty string as null"] else "null"
    for unit in _units(use):
        into = use.output(unit[0].label, _common_kind(unit))
        use.step("coalesce", columns=list(dict.fromkeys(column.name for column in unit)), into=into, missing=missing)


@transformer("Union", Input("Inputs", many=True), _UNITS)
def _union(use: Use) -> None:
    units = _units(use)
    stream = Branch("", [])
    columns = [
        BranchColumn(stream, stream.new_name(unit[0].label), unit[0].label, _common_kind(unit)) for unit in units
    ]
    parts = []
    for branch in dict.fromkeys(column.branch for column in use.columns):
        picks = {}
        for unit, column in zip(units, columns, strict=True):
            if own := next((each for each in unit if each.branch is branch), None):
                picks[column.name] = own.name
        if picks:
            parts.append(use.renamed(use.rows(branch), picks))
    first, *others = parts
    stream.step = use.add("union", first, with_=others) if others else first.step
    use.streams["output"] = columns


@transformer(
    "Grouper",
    Input("Group key"),
    Input("Aggregated values", many=True),
    Property(
        "AggregationTypes", "AggregationType[]", choices=_FUNCTIONS | {"SUM": "sum", "AVG": "mean"}, required=True
    ),
    enum(
        "Value sortation",
        "SortationType",
        NONE="",
        RECORD_ORDER="",
        NATURAL_SORT_ASC="ascending",
        NATURAL_SORT_DESC="descending",
    ),
    Property("Concatenation separator", "String", ", "),
    flag("Skip null group keys", True),
    flag("Skip null values", True),
)
def _group(use: Use) -> None:
    key = use.column
    values = use.inputs["Aggregated values"]
    rows = use.rows(use.branch)
    if len(values) != len(use["AggregationTypes"]):
        raise AssayError(f"The property 'AggregationTypes' needs one entry for each of the {len(values)} inputs.")
    if use["Skip null group keys"]:
        use.advance(rows, "is-null", columns=[key.name], missing="null")
        rows.outlet = "unmatched"
    stream = Branch("", [key.name])
    row_count = BranchColumn(stream, stream.new_name("row_count"), "row_count", "number")
    columns = [BranchColumn(stream, key.name, key.label, key.kind), row_count]
    aggregates: list[dict[str, object]] = [{"function": "count", "into": row_count.name}]
    for value, function in zip(values, use["AggregationTypes"], strict=True):
        kind = {"first": value.kind, "last": value.kind, "sum": "number", "mean": "number"}.get(function, "text")
        columns.append(BranchColumn(stream, stream.new_name(value.label), value.label, kind))
        aggregate = {"function": function, "column": value.name, "into": columns[-1].name}
        if function == "concatenate":
            aggregate["separator"] = use["Concatenation separator"]
        if function in _FUNCTIONS.values() and use["Value sortation"]:
            aggregate["sort"] = use["Value sortation"]
        if function in _FUNCTIONS.values() and not use["Skip null values"]:
            aggregate["skip_empty"] = False
        aggregates.append(aggregate)
    stream.step = use.add("group", rows, by=[key.name], aggregates=aggregates)
    use.streams["output"] = columns


@transformer(
    "Table lookup",
    Input("Condition values", many=True),
    Property("Datastore", "Datastore", required=True),
    Property("Schema name", "String", aliases=("Schema",)),
    Property("Table name", "String", aliases=("Table",), required=True),
    Property("Condition columns", "String[]", required=True),
    Property("Output columns", "String[]", required=True),
    flag("Cache lookups", True),
    Property("Join semantic", "JoinSemantic", "", _JOINS | {"LEFT": "", "INNER_MIN_ONE": "left", "INNER": "inner"}),
    aliases=("Datastore lookup",),
    changes_rows=lambda properties: bool(properties["Join semantic"]),
)
def _look_up(use: Use) -> None:
    table = use.configuration.datastore(use["Datastore"]).table(use["Table name"], use["Schema name"])
    keys = [table.column(name) for name in use["Condition columns"]]
    added = [table.column(name) for name in use["Output columns"]]
    use.own_label = f"Lookup: {use['Table name']}"
    other = use.read(table, keys + added)
    into = [use.output(name, kind_of(table.fields.field(name).type)) for name in added]
    if not use["Join semantic"]:
        use.advance(other, "deduplicate", columns=keys)
        use.step("look-up", with_=other, by=use.names, with_by=keys, columns=added, into=into, otherwise="empty")
        return
    if use.when(use.branch):
        raise AssayError("After a filter, the only supported 'Join semantic' is LEFT_JOIN_MAX_ONE.")
    its_keys = [use.branch.new_name(key) for key in keys]
    other = use.renamed(other, dict(zip(its_keys + into, keys + added, strict=True)))
    use.step("join", with_=other, by=use.names, with_by=its_keys, columns=into, kind=use["Join semantic"])
