"""What users set for one table: its own rules, and how it is read."""

import dataclasses
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.workspace import audit
from assay.workspace.area import Area, as_model, named
from assay.workspace.documents import check_rules
from assay.workspace.model import NotFoundError
from assay.workspace.store.schema.tables import history, project_tables, rule_results, sources, tables
from assay.workspace.tables.catalog import check_names, id_of, is_table, locked_rows, whole
from assay.workspace.tables.model import RULES_NAME, LatestResult, TableDetails, TablePart, TableReading, TableRef
from assay.workspace.tables.names import full_name
from assay.workspace.tables.rule_results import IS_OWN, drop_outdated

_KEYS = [each.name for each in dataclasses.fields(TableReading)]


class SettingsOperations(Area):
    def get_table(self, source: str, table: str, part: str | None = None) -> TableDetails:
        this = TablePart(source, table, part)
        holding = sa.select(project_tables.c.project).filter_by(table=id_of(whole(TableRef(source, table))))
        results = sa.select(rule_results, history.c.run, history.c.time).where(rule_results.c.table == id_of(this))
        results = results.join_from(rule_results, history, history.c.id == rule_results.c.snapshot)
        with self.database.read() as connection:
            named(connection, sources, source)
            rules, reading = _stored(connection, this)
            projects = list(connection.scalars(holding.order_by("project")))
            latest = [as_model(LatestResult, row) for row in connection.execute(results)]
        latest.sort(key=lambda each: (each.job or "", each.project or "", each.file, each.position))
        return TableDetails(source, table, part, reading, rules, projects, latest)

    def set_table_rules(self, source: str, table: str, text: str, part: str | None = None) -> None:
        this = TablePart(source, table, part)
        if text.strip():
            check_rules(text, RULES_NAME)
        else:
            text = ""
        with self._changing() as connection:
            id = _row_to_change(connection, this)
            old, _ = _stored(connection, this)
            connection.execute(tables.update().filter_by(id=id).values(rules=text or None))
            drop_outdated(connection, (rule_results.c.table == id) & IS_OWN, {"": old}, {"": text})
            audit.record(connection, self.caller.name, "set", _entity(this), {"rules": old}, {"rules": text})

    def forget_task_rules(self, source: str, table: str, project: str, part: str | None = None) -> None:
        this = TablePart(source, table, part)
        forget = rule_results.delete().filter_by(table=id_of(this), project=project, file="")
        with self._changing() as connection:
            names = sorted(connection.scalars(forget.returning(rule_results.c.name)))
            if not names:
                raise NotFoundError(f"That table has no results of rules that came with a task of {project!r}.")
            audit.record(connection, self.caller.name, "set", _entity(this), {f"results:{project}": names}, {})

    def set_table_reading(
        self, source: str, table: str, changes: dict[str, str], part: str | None = None
    ) -> TableReading:
        this = TablePart(source, table, part)
        with self._changing() as connection:
            id = _row_to_change(connection, this)
            _, old = _stored(connection, this)
            options = _as_options(_changed(old, changes))
            new = _as_reading(options)
            if new != old:  # What the table was when it was read in another way says nothing about drift.
                connection.execute(tables.update().filter_by(id=id).values(reading=options or None, baseline=None))
            audit.record(connection, self.caller.name, "set", _entity(this), vars(old), vars(new))
        return new


def _entity(table: TablePart) -> str:
    return f"table:{full_name(TableRef(table.source, table.table), table.part)}"


def _row_to_change(connection: sa.Connection, table: TablePart) -> int:
    check_names(connection, table.source, [table.table])
    table = dataclasses.replace(table, part=table.part or None)
    return int(locked_rows(connection, [table])[table].id)


def _stored(connection: sa.Connection, table: TablePart) -> tuple[str, TableReading]:
    row = connection.execute(sa.select(tables.c.rules, tables.c.reading).where(is_table(table))).first()
    return (row.rules or "", _as_reading(row.reading or {})) if row else ("", TableReading())


def _changed(reading: TableReading, changes: dict[str, str]) -> TableReading:
    """Applies settings that were typed as text. Empty text leaves that option to detection again."""
    import pydantic

    values: dict[str, Any] = dataclasses.asdict(reading)
    for key, text in changes.items():
        if key not in _KEYS:
            raise unknown_name("key", key if key.isidentifier() else "...", _KEYS)
        values[key] = text or getattr(TableReading(), key)
    try:
        return pydantic.TypeAdapter(TableReading).validate_python(values)
    except pydantic.ValidationError as invalid:
        problem = invalid.errors()[0]
    expected = "true or false" if problem["type"].startswith("bool") else "a whole number"
    raise AssayError(f"`{problem['loc'][0]}` takes {expected}.")


def _as_options(reading: TableReading) -> dict[str, Any]:
    """Validates the settings as a command does its flags, and returns the fields of `ReadOptions` that they set."""
    from assay.api.context import read_options
    from assay.sources.flags import reword
    from assay.sources.text import codec_name

    try:
        options = read_options(dataclasses.asdict(reading))  # type: ignore[arg-type]
        if reading.encoding:
            codec_name(reading.encoding)
    except AssayError as error:
        raise AssayError(reword(str(error), lambda advice: f"`{advice}`")) from None
    return {key: value for key, value in vars(options).items() if key in _KEYS and value is not None}


def _as_reading(options: dict[str, Any]) -> TableReading:
    """The opposite of `_as_options`."""
    reading = TableReading(**options)
    if reading.header_row == 0:
        reading = dataclasses.replace(reading, header=False, header_row=None)
    return dataclasses.replace(reading, delimiter="tab") if reading.delimiter == "\t" else reading
