"""The quality gate: a check of the group's rules, on the tables as readers would see them after a switch."""

from collections.abc import Iterator, Mapping

from assay.errors import AssayError
from assay.ingest.columns import arrow_schema
from assay.ingest.datafiles import FileRows, Files
from assay.ingest.model import Breach
from assay.ingest.state import TableVersion
from assay.ingest.work import GroupWork
from assay.quality.check import CheckOptions, Subject, run_check
from assay.quality.key_words import key_list
from assay.quality.model import RuleResult
from assay.quality.rules import RuleSet
from assay.quality.rules.rules_of_table import describe_files
from assay.sources import Found, ReadContext, ReadOptions
from assay.sources.model import Declared, ReadLog, Stream

_KEYS_NAMED = 3


def breaches_of(work: GroupWork, rules: RuleSet, versions: Mapping[str, TableVersion]) -> list[Breach]:
    """Gives what forbids the switch to `versions`. A warning is only logged."""
    specs, context = work.copy.group.tables, ReadContext(work.engine, ReadOptions(), work.progress)
    own_rules = rules.for_tables([spec.name for spec in specs])
    for part in describe_files(list(own_rules.values())).not_checked:
        work.note(specs[0], f"The group's gate does not check {part}")
    shown: dict[str, TableVersion] = {}
    for spec in specs:
        if version := versions.get(spec.folder) or work.table(spec).published:
            shown[spec.name] = version
    tables = [_found(work.files, name, version) for name, version in shown.items()]
    breaches = []
    for found in tables:
        if not own_rules[found.name]:
            continue
        subject = Subject(found, [own_rules[found.name]], siblings=tables)
        for breach, is_error in _broken(subject, context):
            work.log(f"{breach.table} {'breaks' if is_error else 'is warned by'} {breach.rule!r}: {breach.detail}")
            if is_error:
                breaches.append(breach)
    return breaches


def _found(files: Files, name: str, version: TableVersion) -> Found:
    def read(log: ReadLog) -> Stream:
        log.declared = lambda: Declared([version.position.settings["key"]])
        rows = FileRows(files, version.data.files, arrow_schema(version.data.columns))
        return Stream(rows.schema, rows.batches())

    return Found(name, "", read)


def _broken(subject: Subject, context: ReadContext) -> Iterator[tuple[Breach, bool]]:
    """Gives each rule and metric that did not pass, and whether that fails the check."""
    try:
        result = run_check(subject, context, CheckOptions(rules_only=True)).result
    except AssayError as error:
        yield Breach(subject.found.name, "its rules", f"They cannot be checked. {error}"), True
        return
    for rule in result.rules:
        if not rule.passed:
            yield Breach(result.name, rule.name, _detail(rule)), rule.fails_check
    for metric in result.metrics:
        if not metric.passed:
            detail = metric.message or f"{metric.expression} is outside its bounds."
            yield Breach(result.name, metric.name, detail), metric.fails_check


def _detail(rule: RuleResult) -> str:
    """Viewers see the detail too, so it leaves out the rows of a query, which may hold any cells."""
    if not rule.failed_rows:
        return rule.message or ""
    keys = key_list(rule.failing_keys, rule.failed_rows, _KEYS_NAMED) if rule.rows else ""
    return f"{rule.failed:,} of {rule.checked:,} rows fail{keys and ': '}{keys}."
