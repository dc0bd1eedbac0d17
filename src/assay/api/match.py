"""`assay.match`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from assay.api.context import ReadingKeywords, as_tuple, read_context
from assay.api.documents import as_document
from assay.api.outputs import File, Output, Outputs, as_path, as_paths, check_outputs, is_wanted
from assay.api.result import Report
from assay.errors import AssayError
from assay.files import check_distinct
from assay.matching.model import Model, load_model
from assay.matching.outcome import Outcome
from assay.matching.records import column_for
from assay.matching.summarising import masked_review, summarise
from assay.matching.summary import Match
from assay.sources import Loaded, find_all, load, refuse_malformed
from assay.sources.writers import CsvStyle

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
    """The entities that `assay.match` found."""

    COMMAND = "match"
    __slots__ = ("_entity_ids", "model")
    _entity_ids: pa.Array
    model: Model | None
    """The model that was learnt or given, which another match takes as its `model`. One row teaches none."""

    @property
    def matched(self) -> pa.Table:
        """The rows with the id of their entity, if the match had `output=True`."""
        return self._kept("output")

    @property
    def golden(self) -> pa.Table:
        """One merged record for each entity, if the match had `golden=True`."""
        return self._kept("golden")

    @property
    def review(self) -> pa.Table:
        """The doubtful pairs, if the match had `review=True`."""
        return self._kept("review")

    @property
    def entity_ids(self) -> pa.Array:
        """The id of each row's entity, in the order of the rows."""
        if not hasattr(self, "_entity_ids"):
            raise AssayError(f"The ids of more than {_MOST_IDS_KEPT:,} rows are not kept. Write them with `output=`.")
        return self._entity_ids


def match(
    source: object,
    *more_sources: object,
    output: Output = None,
    golden: Output = None,
    review: Output = None,
    report: File | None = None,
    save_model: File | None = None,
    model: File | Model | Mapping[str, Any] | None = None,
    ignore: str | Sequence[str] = (),
    explain: Sequence[tuple[int, int]] = (),
    max_malformed: int = 0,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> MatchResult:
    """Finds the rows that are about the same person, organisation or place, within the sources and between them.

    Sources are those of `assay.profile`, and the keywords are the options of `assay match`. `output`, `golden` and
    `review` take a path, or True for an Arrow table in the result. Bad input raises `AssayError`.
    """
    data_paths = [*as_paths(output), *as_paths(golden), *as_paths(review)]
    report_path, model_path = as_path(report), as_path(save_model)
    paths = [path for path in (*data_paths, report_path, model_path) if path]
    other_inputs = as_paths(model) if isinstance(model, str | os.PathLike) else []
    for out in as_paths(output):
        if out.suffix.lower() == ".html":
            raise AssayError(f"The output holds the rows, so it cannot be a page. Write that with --report {out}.")
    with read_context(reading) as context, Outputs(context) as outputs:
        found = find_all([source, *more_sources], context)
        check_distinct(paths)
        check_outputs(data_paths, found, *other_inputs)
        check_outputs(as_paths(report), found, *other_inputs, formats=list(MatchResult.FORMATS))
        check_outputs(as_paths(save_model), found, *other_inputs, formats=MODEL_FORMATS)
        given = _model_of(model)
        tables = [load(each, context) for each in found]
        for each in tables:
            refuse_malformed(each.name, each.log, max_malformed)
        _check_rows(explain, sum(each.table.rows for each in tables))
        if given:
            _check_rules(given, tables)
        outcome = Outcome(tables, context, given, as_tuple(ignore))

        if model_path:
            outputs.aside(model_path).write_text(model_text(outcome), encoding="utf-8")
        style, notes = CsvStyle.like(tables[0]), []
        if is_wanted(golden):
            notes += outputs.put("golden", golden, [outcome.golden()], style, outcome.lined_up.stored)
        if is_wanted(review):
            outputs.put("review", review, [outcome.review() if show_sensitive else masked_review(outcome)])
        if is_wanted(output):
            notes += outputs.put("output", output, [outcome.rows(outcome.as_given)], style, outcome.as_given.stored)
        tables[0].log.notes += dict.fromkeys(notes)

        result = MatchResult(**vars(summarise(outcome, explain, values=values, show_sensitive=show_sensitive)))
        result.written.extend(map(str, paths))
        result.kept = outputs.kept
        result.other_inputs = other_inputs
        result.model = outcome.scorer.model if outcome.has_model else None
        if result.rows <= _MOST_IDS_KEPT:
            ids = outcome.entities.members.stream(["entity"])
            result._entity_ids = pa.chunked_array((batch["entity"] for batch in ids), pa.int64()).combine_chunks()
        if report_path:
            result.save(outputs.aside(report_path))
        return result


def _model_of(given: File | Model | Mapping[str, Any] | None) -> Model | None:
    if given is None or isinstance(given, Model):
        return given
    if isinstance(given, str | os.PathLike):
        return load_model(Path(given).expanduser())
    return as_document(given, "model").as_model(Model)


def model_text(outcome: Outcome) -> str:
    if not outcome.has_model:
        raise AssayError("There is no model to save: one is learnt from two rows or more.")
    return _MODEL_HEAD + outcome.scorer.model.to_yaml()


def _check_rules(model: Model, tables: Sequence[Loaded]) -> None:
    """Refuses a rule on a field that no table has, since it would silently hold nothing apart."""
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
