"""The quality gate: the group's rules, on the tables as readers would see them after a switch."""

from collections.abc import Iterator, Mapping

import numpy as np

from assay.errors import AssayError
from assay.ingest.columns import arrow_schema
from assay.ingest.comparing import named_keys
from assay.ingest.datafiles import FileRows, Files
from assay.ingest.group import column_named
from assay.ingest.model import Breach
from assay.ingest.state import Content, Version
from assay.ingest.work import Work
from assay.quality.rules import RuleSet, evaluate
from assay.sources import Found, ReadContext, ReadOptions, load
from assay.sources.model import Stream


def breaches_of(work: Work, rules: RuleSet, versions: Mapping[str, Version]) -> list[Breach]:
    group, context = work.copy.group, ReadContext(work.engine, ReadOptions(), work.progress)
    rules.check_tables([spec.name for spec in group.tables])
    shown = {spec.name: versions.get(spec.folder) or work.table(spec).published for spec in group.tables}
    tables = [_found(work.files, name, version.data) for name, version in shown.items() if version]
    breaches = []
    for found, version in zip(tables, filter(None, shown.values()), strict=True):
        columns = version.data.columns
        key = [column_named(name, columns) for name in version.position.settings["key"]]
        keys = FileRows(work.files, version.data.files, arrow_schema({name: columns[name] for name in key}))
        for breach, is_error in _broken(rules, found, keys, tables, context):
            work.log(f"{breach.table} {'breaks' if is_error else 'is warned by'} {breach.rule!r}: {breach.detail}")
            breaches += [breach] * is_error
    return breaches


def _found(files: Files, name: str, content: Content) -> Found:
    def read(log: object) -> Stream:
        rows = FileRows(files, content.files, arrow_schema(content.columns))
        return Stream(rows.schema, rows.batches())

    return Found(name, "", read)


def _broken(
    rules: RuleSet, found: Found, keys: FileRows, tables: list[Found], context: ReadContext
) -> Iterator[tuple[Breach, bool]]:
    if not (own := rules.for_table(found.name)):
        return
    try:
        evaluation = evaluate(own, load(found, context), context, siblings=tables)
    except AssayError as error:
        yield Breach(found.name, "its rules", f"They cannot be checked. {error}"), True
        return
    for rule in evaluation.rules:
        if not rule.passed:
            detail = rule.message or f"{rule.failed:,} of {rule.checked:,} rows fail."
            if rule.rows and keys.names:
                failing = context.engine.store(keys.schema, keys.take(np.array(sorted(rule.rows)[:4]) - 1))
                detail += f" {'Its key is' if failing.rows == 1 else 'Their keys are'} {named_keys(failing)}"
            yield Breach(found.name, rule.name, detail), rule.severity == "error"
    for metric in evaluation.metrics:
        if not metric.passed:
            detail = metric.message or f"{metric.expression} is outside its bounds."
            yield Breach(found.name, metric.name, detail), metric.severity == "error"
