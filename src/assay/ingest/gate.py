"""The quality gate: a check of the group's rules, on the tables as readers would see them after a switch."""

from collections.abc import Iterator, Mapping

import numpy as np

from assay.errors import AssayError
from assay.ingest.columns import arrow_schema
from assay.ingest.comparison import named_keys
from assay.ingest.datafiles import FileRows, Files
from assay.ingest.group import column_named
from assay.ingest.model import Breach
from assay.ingest.state import Content, TableVersion
from assay.ingest.work import GroupWork
from assay.quality.check import CheckOptions, Subject, run_check
from assay.quality.model import RuleResult
from assay.quality.rules import RuleSet
from assay.sources import Found, ReadContext, ReadOptions
from assay.sources.model import Stream

_OPTIONS = CheckOptions(rules_only=True, values=False)
_KEYS_LOOKED_UP = 4
"""A breach names the keys of only its first few rows."""


def breaches_of(work: GroupWork, rules: RuleSet, versions: Mapping[str, TableVersion]) -> list[Breach]:
    """Gives what forbids the switch to `versions`. A warning is only logged."""
    specs, context = work.copy.group.tables, ReadContext(work.engine, ReadOptions(), work.progress)
    own_rules = rules.for_tables([spec.name for spec in specs])
    shown: dict[str, TableVersion] = {}
    for spec in specs:
        if version := versions.get(spec.folder) or work.table(spec).published:
            shown[spec.name] = version
    tables = [_found(work.files, name, version.data) for name, version in shown.items()]
    breaches = []
    for found in tables:
        if not own_rules[found.name]:
            continue
        subject = Subject(found, [own_rules[found.name]], siblings=tables)
        for breach, is_error in _broken(subject, _keys(work.files, shown[found.name]), context):
            work.log(f"{breach.table} {'breaks' if is_error else 'is warned by'} {breach.rule!r}: {breach.detail}")
            if is_error:
                breaches.append(breach)
    return breaches


def _found(files: Files, name: str, content: Content) -> Found:
    def read(log: object) -> Stream:
        rows = FileRows(files, content.files, arrow_schema(content.columns))
        return Stream(rows.schema, rows.batches())

    return Found(name, "", read)


def _keys(files: Files, version: TableVersion) -> FileRows:
    columns = version.data.columns
    key = [column_named(name, columns) for name in version.position.settings["key"]]
    return FileRows(files, version.data.files, arrow_schema({name: columns[name] for name in key}))


def _broken(subject: Subject, keys: FileRows, context: ReadContext) -> Iterator[tuple[Breach, bool]]:
    """Gives each rule and metric that did not pass, and whether that fails the check."""
    try:
        result = run_check(subject, context, _OPTIONS).result
    except AssayError as error:
        yield Breach(subject.found.name, "its rules", f"They cannot be checked. {error}"), True
        return
    for rule in result.rules:
        if not rule.passed:
            yield Breach(result.name, rule.name, _detail(rule, keys, context)), rule.fails_check
    for metric in result.metrics:
        if not metric.passed:
            detail = metric.message or f"{metric.expression} is outside its bounds."
            yield Breach(result.name, metric.name, detail), metric.fails_check


def _detail(rule: RuleResult, keys: FileRows, context: ReadContext) -> str:
    detail = rule.message or f"{rule.failed:,} of {rule.checked:,} rows fail."
    if not rule.rows or not keys.names:
        return detail
    failing = context.engine.store(keys.schema, keys.take(np.array(rule.rows[:_KEYS_LOOKED_UP]) - 1))
    return f"{detail} {'Its key is' if failing.rows == 1 else 'Their keys are'} {named_keys(failing)}"
