"""Evaluates a rules file on a table, as `assay check` does."""

from dataclasses import dataclass

from assay.engine import open_engine
from assay.profiling.model import ProfileOptions
from assay.profiling.table import study_columns
from assay.progress import silent
from assay.quality.rules import evaluate, load_rules
from assay.sources import ReadContext, ReadOptions, find_all, load


@dataclass
class Outcome:
    rules: list
    metrics: list
    failures: list
    """The failing rows of each rule."""


def outcome_of(folder, source, rules, *, profiled=False, memory=None, **options):
    """`source` is a table, a path, or the text of a CSV file."""
    if isinstance(source, str):
        (folder / "t.csv").write_text(source, encoding="utf-8")
        source = folder / "t.csv"
    (path := folder / "rules.yaml").write_text(rules, encoding="utf-8")
    rule_set = load_rules(path)
    with open_engine(memory=memory) as engine:
        context = ReadContext(engine, ReadOptions(**options), silent)
        (found,) = find_all([source], context)
        table_rules = rule_set.for_tables([found.name], context.options.tables)[found.name]
        loaded = load(found, context, table_rules.validate)
        studies = study_columns(loaded, context, ProfileOptions(), loaded.table.names) if profiled else ()
        evaluation = evaluate(table_rules, loaded, context, {each.profile.name: each.typing for each in studies})
        pairs = [tuple(pair.values()) for batch in evaluation.failures().stream() for pair in batch.to_pylist()]
    assert pairs == sorted(pairs)
    failures = [[row for row, rule in pairs if rule == index] for index in range(len(evaluation.rules))]
    return Outcome(evaluation.rules, evaluation.metrics, failures)


def csv_of(**columns):
    """Each column is its cells with | between them."""
    rows = zip(*(cells.split("|") for cells in columns.values()), strict=True)
    lines = [",".join([str(number), *(f'"{cell}"' for cell in row)]) for number, row in enumerate(rows, 1)]
    return "\n".join([",".join(["n", *columns]), *lines, ""])
