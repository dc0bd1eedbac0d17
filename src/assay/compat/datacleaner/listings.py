"""Writes what `-list` prints, and the manual's table of components."""

from collections.abc import Iterable, Iterator

from assay.compat.datacleaner.component import Component
from assay.compat.datacleaner.configuration import Configuration
from assay.compat.datacleaner.registry import components
from assay.errors import AssayError
from assay.report.text import printable


def _listing(subject: str, lines: Iterable[str]) -> str:
    heading = f"{subject.title()}:"
    return "".join(printable(line) + "\n" for line in (heading, "-" * len(heading), *lines))


def list_components(subject: str) -> str:
    listed = [each for each in components() if f"{each.kind}s" == subject.lower()]
    return _listing(subject, (line for each in listed for line in _description(each)))


def _description(component: Component) -> Iterator[str]:
    yield f"name: {component.name}"
    first, *others = component.inputs
    if others:
        yield f" - Consumes {len(component.inputs)} named inputs"
        for given in component.inputs:
            yield f"   Input {'columns' if given.many else 'column'}: {given.name} (type: {given.type})"
    else:
        yield f" - Consumes {'multiple input columns' if first.many else 'a single input column'} (type: {first.type})"
    for each in component.properties:
        required = "true" if each.required else "false"
        yield f" - Property: name={each.name}, type={each.type.removesuffix('[]')}, required={required}"
    yield from (f" - Outcome: {category}" for category in component.outcomes)


def list_data(
    subject: str, configuration: Configuration, name: str | None, schema: str | None, table: str | None
) -> str:
    if subject == "DATASTORES":
        return _listing(subject, configuration.names("datastore"))
    if name is None:
        raise AssayError(f"-list {subject} needs a datastore. Name it with -ds.")
    datastore = configuration.datastore(name)
    if subject == "SCHEMAS":
        return _listing(subject, sorted({each.schema for each in datastore.tables}))
    if subject == "TABLES":
        return _listing(subject, [each.name for each in datastore.tables_in(schema or datastore.tables[0].schema)])
    if table is None:
        raise AssayError("-list COLUMNS needs a table. Name it with -t.")
    return _listing(subject, datastore.table(table, schema).fields.names)


def markdown() -> str:
    """Returns the tables of components with which docs/datacleaner.md ends."""
    lines = []
    for kind in ("analyzer", "transformer", "filter"):
        lines += [f"### {kind.title()}s", "", "| Component | Inputs | Properties |", "|---|---|---|"]
        lines += [_table_row(each) for each in components() if each.kind == kind]
        lines.append("")
    return "\n".join(lines)


def _table_row(component: Component) -> str:
    name = component.name + "".join(f" (or {alias})" for alias in component.aliases)
    if component.outcomes:
        name += f": {', '.join(component.outcomes)}"
    properties = []
    for each in component.properties:
        names = " or ".join(f"`{own}`" for own in (each.name, *each.aliases))
        properties.append(f"{names} ({', '.join(each.choices)})" if each.choices else names)
    return f"| {name} | {', '.join(each.name for each in component.inputs)} | {', '.join(properties)} |"
