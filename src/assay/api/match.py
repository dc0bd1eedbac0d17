"""`assay.match`."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pyarrow as pa

from assay.api.outputs import FOR_PEOPLE, File, Files, as_path, as_paths, check_outputs
from assay.api.reading import Reading, as_tuple, read_context
from assay.api.result import Report
from assay.engine import Table
from assay.errors import AssayError
from assay.files import check_distinct, check_output, replacing
from assay.matching.model import Model, load_model
from assay.matching.outcome import Outcome
from assay.matching.records import column_for
from assay.matching.summarising import masked_review, summarise
from assay.matching.summary import Match
from assay.matching.uniting import United
from assay.sources import Loaded, find_all, load, refuse_malformed
from assay.sources.model import Stream
from assay.sources.writers import CsvStyle, write_rows

if TYPE_CHECKING:
    from rich.console import RenderableType

MODEL_FORMATS = (".yaml", ".yml")
_MOST_IDS_KEPT = 10_000_000
_MODEL_HEAD = """\
# An Assay match model. Edit it, and use it with: assay match SOURCE --model FILE
#
# Each field adds the weight of the level at which two rows agree. Weights are in bits: each one doubles the odds.
# Rows that share one of the `buckets` are compared, and merge if their probability reaches `threshold`.
#
# Rules overrule all weights. They name fields. So that different tax ids never merge:
#   rules:
#     never_merge_if_different: [tax_id]
#     always_merge_if_same: [[email, birth_date]]
#
# A golden record takes each column's commonest value, unless you say otherwise:
#   survivorship: {name: longest, phone: latest by updated, email: "from crm, shop"}

"""


class MatchResult(Match, Report):
    __slots__ = ("_entity_ids",)
    _entity_ids: pa.Array

    @property
    def entity_ids(self) -> pa.Array:
        """One for each row, in order."""
        if not hasattr(self, "_entity_ids"):
            raise AssayError(f"The ids of more than {_MOST_IDS_KEPT:,} rows are not kept. Write them with `output=`.")
        return self._entity_ids

    def to_html(self) -> str:
        from assay.report import match_html

        return match_html.render(self)

    def __rich__(self) -> "RenderableType":
        from assay.report import match_terminal

        return match_terminal.render(self)


def match(
    source: object,
    *more_sources: object,
    output: Files | None = None,
    golden: File | None = None,
    review: File | None = None,
    report: File | None = None,
    save_model: File | None = None,
    model: File | None = None,
    ignore: str | Sequence[str] = (),
    explain: Sequence[tuple[int, int]] = (),
    max_malformed: int = 0,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[Reading],
) -> MatchResult:
    """Finds the rows that are about the same person, organisation or place, within the sources and between them.

    Sources are those of `assay.profile`, and the keywords are the options of `assay match`. Bad input raises
    `AssayError`.
    """
    outputs = as_paths(output)
    golden_path, review_path, report_path, model_path = map(as_path, (golden, review, report, save_model))
    paths = [*outputs, golden_path, review_path, report_path, model_path]
    for out in outputs:
        if out.suffix.lower() == ".html":
            raise AssayError(f"The output holds the rows, so it cannot be a page. Write that with --report {out}.")
    given = as_path(model)
    with read_context(reading) as context, contextlib.ExitStack() as finished:
        found = find_all([source, *more_sources], context)
        check_distinct(paths)
        check_outputs([*outputs, golden_path, review_path], found, given)
        for path, formats in ((report_path, MatchResult.FORMATS), (model_path, MODEL_FORMATS)):
            if path:
                check_output(path, formats, [*(each.location for each in found), given])
        read_model = load_model(given) if given else None
        tables = [load(each, context) for each in found]
        for each in tables:
            refuse_malformed(each.name, each.log, max_malformed)
        _check_rows(explain, sum(each.table.rows for each in tables))
        if read_model:
            _check_rules(read_model, tables)
        outcome = Outcome(tables, context, read_model, as_tuple(ignore))

        def write(path: Path, rows: Table, style: CsvStyle, united: United | None = None) -> None:
            context.progress(f"Writing {path.name}", 0, 1)
            aside, stream = finished.enter_context(replacing(path)), Stream(rows.schema, rows.stream())
            notes = write_rows(aside, stream, context.engine, style, united.stored if united else None)
            tables[0].log.notes += [note for note in notes if note not in tables[0].log.notes]

        style = CsvStyle.like(tables[0])
        if model_path:
            finished.enter_context(replacing(model_path)).write_text(model_text(outcome), encoding="utf-8")
        if golden_path:
            write(golden_path, outcome.golden(), style, outcome.lined_up)
        if review_path:
            write(review_path, outcome.review() if show_sensitive else masked_review(outcome), FOR_PEOPLE)
        for out in outputs:
            write(out, outcome.rows(outcome.as_given), style, outcome.as_given)

        result = MatchResult(**vars(summarise(outcome, explain, values=values, show_sensitive=show_sensitive)))
        result.written.extend(str(path) for path in paths if path)
        result.other_inputs = [given]
        if result.rows <= _MOST_IDS_KEPT:
            ids = outcome.entities.members.stream(["entity"])
            result._entity_ids = pa.chunked_array((batch[0] for batch in ids), pa.int64()).combine_chunks()
        if report_path:
            result.save(finished.enter_context(replacing(report_path)))
        return result


def model_text(outcome: Outcome) -> str:
    if not outcome.has_model:
        raise AssayError("There is no model to save: one is learnt from two rows or more.")
    return _MODEL_HEAD + outcome.scorer.model.to_yaml()


def _check_rules(model: Model, tables: Sequence[Loaded]) -> None:
    """A rule on a field that no table has would hold nothing apart, without a word."""
    names = [name for each in tables for name in each.table.names]
    for field in model.fields:
        if field.name in model.rules.never_merge_if_different and not column_for(field, names):
            raise AssayError(
                f"The model has a rule on {field.name}, but no table has a column of that field. "
                "Add the column's name to the field's `columns`, or remove the rule."
            )


def _check_rows(pairs: Sequence[tuple[int, int]], rows: int) -> None:
    for one, other in pairs:
        if one == other or not 1 <= min(one, other) <= max(one, other) <= rows:
            raise AssayError(f"--explain takes two different rows, not {one},{other}. They count from 1 to {rows}.")
