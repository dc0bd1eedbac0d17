"""The latest result of each rule on each table. A run replaces only the results of the rules that it tested."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from assay.workspace.store.schema.runs import jobs
from assay.workspace.store.schema.tables import definitions, projects, rule_results, tables
from assay.workspace.tables.catalog import is_within, members_of
from assay.workspace.tables.entries import HistoryEntry, RulesOrigin, TestedRule, storable_name
from assay.workspace.tables.model import FAILING, MALFORMED_ROWS, TableRef

IS_OWN = rule_results.c.project.is_(None) & rule_results.c.job.is_(None)
IS_FAILING = rule_results.c.status.in_(FAILING)


def keep_results(connection: sa.Connection, table: int, snapshot: int, entry: HistoryEntry) -> None:
    for origin, rules in entry.tested.items():
        if _is_current(connection, table, entry, origin):
            _replace(connection, table, snapshot, origin, rules, entry)


def drop_outdated(
    connection: sa.Connection, among: sa.ColumnElement[bool], old: Mapping[str, str], new: Mapping[str, str]
) -> None:
    """Deletes those of these results that an edit outdates. `old` and `new` map rules files' names to their texts.

    A rule that is in none of the new files loses its result. In a file that has changed, so does each that passed.
    """
    if results := connection.execute(sa.select(*rule_results.c["id", "file", "name", "status"]).where(among)).all():
        kept = {(file, name) for file, text in new.items() for name in _names_in(text)}
        _delete(connection, [each for each in results if (each.file, each.name) not in kept])
        changed = {file for file, text in new.items() if old.get(file) != text}
        _delete(connection, [each for each in results if each.file in changed and each.status == "passed"])


def _names_in(text: str) -> set[str]:
    from assay.documents import parse_document
    from assay.quality.rules.rule_set import RuleSet

    if not text:
        return set()
    content = RuleSet(parse_document(text.encode(), Path("rules"))).parts[0].content
    sections = [content, *content.tables.values()]
    names = {storable_name(entry.title) for each in sections for entry in (*each.rules, *each.metrics)}
    return names | {MALFORMED_ROWS} if names else names


def _is_current(connection: sa.Connection, table: int, entry: HistoryEntry, origin: RulesOrigin) -> bool:
    """Says whether these are still the table's rules. They may have been changed or removed during the run."""
    if origin.job:
        return _holds(connection, jobs, origin.job)
    if not origin.project:
        return bool(connection.scalar(sa.select(tables.c.rules).filter_by(id=table)) == origin.text)
    this = is_within(TableRef(entry.table.source, entry.table.table))
    if not (_holds(connection, projects, origin.project) and members_of(connection, origin.project, this)):
        return False
    stored = sa.select(definitions.c.content).filter_by(project=origin.project, kind="rules", name=origin.file)
    return not origin.file or (connection.scalar(stored) or {}).get("text") == origin.text


def _holds(connection: sa.Connection, owners: sa.Table, name: str) -> bool:
    """Says whether the project or job exists, and keeps it from being removed before the transaction ends."""
    query = sa.select(owners.c.name).filter_by(name=name).with_for_update(read=True, key_share=True)
    return connection.scalar(query) is not None


def _replace(
    connection: sa.Connection,
    table: int,
    snapshot: int,
    origin: RulesOrigin,
    rules: list[TestedRule],
    entry: HistoryEntry,
) -> None:
    owner = {"table": table, "project": origin.project, "job": origin.job}
    stored = sa.select(*rule_results.c["id", "name", "status", "is_sample"]).filter_by(**owner)
    # A job's results from an earlier release may not say which file they are from.
    files = [origin.file, ""] if origin.job else [origin.file]
    replaced = list(connection.execute(stored.where(rule_results.c.file.in_(files))))
    names = {MALFORMED_ROWS, *(rule.name for rule in rules)}
    if entry.is_sample:
        # The rows that failed may be among those that it left out, and its totals are not the table's.
        names -= {each.name for each in replaced if each.status in FAILING and not each.is_sample}
        names -= {rule.name for rule in rules if rule.status in ("failed", "warned") and rule.failed is None}
    if not entry.rows:  # A rule that passed without seeing a row has not been tested.
        names &= {rule.name for rule in rules if rule.status != "passed"}
    rules = [rule for rule in rules if rule.name in names]
    # Rules that came with a task belong to no file, so one task says nothing of those that came with another.
    if entry.is_sample or not entry.rows or (origin.project and not origin.file):
        replaced = [each for each in replaced if each.name in names]
    _delete(connection, replaced)
    if rules:
        shared = {**owner, "file": origin.file, "snapshot": snapshot, "is_sample": entry.is_sample}
        connection.execute(rule_results.insert(), [{**shared, **vars(rule)} for rule in rules])


def _delete(connection: sa.Connection, results: list[Any]) -> None:
    if results:
        delete = rule_results.delete().filter_by(id=sa.bindparam("result"))
        connection.execute(delete, [{"result": each.id} for each in results])
