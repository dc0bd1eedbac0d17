"""Counts the outcome of a match, and picks and explains the few rows that its reports show."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.matching.explaining import explain, typical_weights
from assay.matching.model import Field
from assay.matching.outcome import Outcome
from assay.matching.records import ROW
from assay.matching.scoring import probability
from assay.matching.summary import Cluster, ClusterMember, Doubtful, FieldUse, Match, Pair, Row, Size
from assay.profiling.model import ProfileOptions
from assay.profiling.table import study_columns
from assay.progress import silent
from assay.results import now
from assay.sources import Loaded
from assay.sources.model import Described
from assay.values.buffers import Ints, from_numpy
from assay.values.counted import as_text
from assay.values.masking import Mask

PAIRS_SHOWN, CLUSTERS_SHOWN, MEMBERS_SHOWN = 50, 10, 8
_ROWS_SAMPLED = 2_000
_LONGEST_VALUE = 300


def summarise(outcome: Outcome, asked: Sequence[tuple[int, int]] = (), *, values: bool, show_sensitive: bool) -> Match:
    """`asked` are pairs of rows to explain."""
    engine, members, tables = outcome.engine, outcome.entities.members, outcome.tables

    def answer(partial: str, final: str, table: Table) -> list[Any]:
        found = engine.query(final, {}, t=engine.query(partial, {"t": []}, t=table))
        return [tuple(row.values()) for row in found.to_arrow().to_pylist()]

    ends = list(itertools.accumulate(each.table.rows for each in tables))
    is_linked = " OR ".join(["false", *(f"{end} BETWEEN entity AND max(row) - 1" for end in ends[:-1])])
    sql = f"SELECT entity, count(*) AS size, {is_linked} AS is_linked FROM t GROUP BY 1"
    clusters = engine.query(sql, {"t": ["entity"]}, t=members)
    sizes = answer(
        "SELECT size, count(*) AS n, count(*) FILTER (is_linked) AS linked FROM t GROUP BY 1",
        "SELECT size, sum(n)::BIGINT, sum(linked)::BIGINT FROM t GROUP BY 1 ORDER BY 1",
        clusters,
    )
    sql = f"SELECT entity, size FROM t WHERE size > 1 ORDER BY size DESC, entity LIMIT {CLUSTERS_SHOWN}"
    largest = dict(answer(sql, sql, clusters))
    sql = f"""FROM t WHERE entity IN ({", ".join(map(str, [0, *largest]))})
        QUALIFY row_number() OVER (PARTITION BY entity ORDER BY row) <= {MEMBERS_SHOWN} ORDER BY row"""
    first_rows = answer(sql, sql, members)
    doubts = outcome.doubts().select(["left", "right", "odds", "merged", "doubt"])
    sql = f'FROM t ORDER BY doubt, "left", "right" LIMIT {PAIRS_SHOWN}'
    doubtful = answer(sql, sql, doubts)
    merged = sum(engine.gather(doubts.select(["merged"]), lambda batch: batch[0].true_count))

    rows = {row for row, _ in first_rows} | {row for pair in (*doubtful, *asked) for row in pair[:2]}
    shown = _Shown(outcome, sorted(rows), values=values, show_sensitive=show_sensitive)

    def cluster(entity: int, size: int) -> Cluster:
        own = [row for row, its in first_rows if its == entity]
        weakest = min(shown.pairs(itertools.combinations(own, 2)), key=lambda pair: pair.evidence.total)
        return Cluster(entity, size, list(map(shown.member, own)), weakest)

    pairs = [
        replace(pair, probability=round(float(probability(np.array(doubt[2]))), 6))
        for pair, doubt in zip(shown.pairs(doubt[:2] for doubt in doubtful), doubtful, strict=True)
    ]
    return Match(
        engine.name,
        now(),
        values,
        [Described(**each.description()) for each in tables],
        rows=members.rows,
        entities=clusters.rows,
        duplicates=members.rows - clusters.rows,
        linked=sum(linked for _, _, linked in sizes),
        threshold=outcome.scorer.model.threshold,
        sizes=[Size(size, count) for size, count, _ in sizes],
        fields=_fields(outcome),
        unused=outcome.unused,
        largest=[cluster(*each) for each in largest.items()],
        doubtful=Doubtful(doubts.rows, merged, pairs),
        explained=shown.pairs(asked),
        written=[],
    )


def masked_review(outcome: Outcome) -> Table:
    """The doubtful pairs as a list for people. The first rows and the first pairs tell which columns are sensitive."""
    review, rows = outcome.review(), outcome.rows(outcome.lined_up)
    first_rows, first_pairs = (_joined(each.schema, each.head(_ROWS_SAMPLED).batches()) for each in (rows, review))
    paired, masks = review.names[-2 * len(rows.names) :], {}
    for name, left, right in zip(rows.names, paired[::2], paired[1::2], strict=True):
        cells = pa.concat_arrays([as_text(first_rows[name]), first_pairs[left], first_pairs[right]])
        masks[left] = masks[right] = Mask.of_cells(name, cells)
    schema = review.schema

    def masked(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        columns = [masks[name].cells(batch[name]) if name in masks else batch[name] for name in schema.names]
        return pa.record_batch(columns, schema)

    return review.derive(schema, masked)


def _fields(outcome: Outcome) -> list[FieldUse]:
    def columns(field: Field) -> dict[str, str]:
        return {each.name: name for each in outcome.tables if (name := outcome.column_for(field, each))}

    step = 1 + outcome.entities.members.rows // _ROWS_SAMPLED
    sample = _records(outcome, np.arange(1, outcome.entities.members.rows + 1, step))
    return [
        FieldUse(field.name, field.role, columns(field), field.weights, typical)
        for field, typical in zip(outcome.fields, typical_weights(outcome.scorer, sample), strict=False)
    ]


def _records(outcome: Outcome, rows: Ints) -> pa.RecordBatch:
    records = outcome.prepared.records
    picked = outcome.engine.gather(records, lambda batch: batch.filter(pc.is_in(batch[ROW], from_numpy(rows))))
    return _joined(records.schema, picked).sort_by(ROW)


class _Shown:
    """Some rows. Every cell that a report holds passes through here."""

    def __init__(self, outcome: Outcome, rows: list[int], *, values: bool, show_sensitive: bool) -> None:
        self._outcome, self._places = outcome, {row: place for place, row in enumerate(rows)}
        numbers, members = np.array(rows, np.int64), outcome.entities.members
        self._records = _records(outcome, numbers)
        entities = _joined(members.schema, members.take(numbers - 1))["entity"].to_pylist()

        self._rows: list[Row] = []
        self._cells: list[dict[str, str | None]] = []
        self._masks: dict[str, Mask] = {}
        before = 0
        for loaded in outcome.tables:
            own = numbers[(numbers > before) & (numbers <= before + loaded.table.rows)].tolist()
            self._rows += [Row(row, loaded.name, entities[self._places[row]]) for row in own]
            if own and values:
                self._cells += self._read(loaded, [row - before - 1 for row in own], show_sensitive=show_sensitive)
            before += loaded.table.rows

    def _read(self, loaded: Loaded, positions: list[int], *, show_sensitive: bool) -> list[dict[str, str | None]]:
        """The first rows and those shown are enough to tell which cells are sensitive."""
        outcome = self._outcome
        columns = {field.name: name for field in outcome.fields if (name := outcome.column_for(field, loaded))}
        table = loaded.table.select(list(dict.fromkeys(columns.values())))
        taken = np.union1d(np.arange(min(_ROWS_SAMPLED, table.rows)), positions)
        rows = _joined(table.schema, table.take(taken))
        some = replace(loaded, table=outcome.engine.local.store(table.schema, [rows]))
        context = replace(outcome.context, engine=outcome.engine.local, progress=silent)
        studies = dict(zip(table.names, study_columns(some, context, ProfileOptions(), table.names), strict=True))
        cells: list[dict[str, str | None]] = [{} for _ in positions]
        for field, name in columns.items():
            # One table may hold too few values to tell that they are sensitive, where another holds enough.
            mask = Mask.NOTHING if show_sensitive else studies[name].mask
            self._masks[field] = max(mask, self._masks.get(field, mask))
            for row, text in zip(
                cells, as_text(rows[name].take(taken.searchsorted(positions))).to_pylist(), strict=True
            ):
                row[field] = text or None
        return cells

    def _value(self, field: Field, place: int) -> str | None:
        text = self._cells[place].get(field.name) if self._cells else None
        return text and self._masks[field.name](text)[:_LONGEST_VALUE]

    def member(self, row: int) -> ClusterMember:
        place = self._places[row]
        return ClusterMember(
            **vars(self._rows[place]), values=[self._value(field, place) for field in self._outcome.fields]
        )

    def pairs(self, rows: Iterable[Sequence[int]]) -> list[Pair]:
        """The lower row comes first, as it does when rows are matched."""
        if not (places := [sorted(self._places[row] for row in pair) for pair in rows]):
            return []
        left, right = np.array(places).T
        found = explain(self._outcome.scorer, self._records, left, right, self._value)
        ends = ((self._rows[one], self._rows[other]) for one, other in places)
        return [
            Pair(one, other, one.entity_id == other.entity_id, evidence, evidence.probability)
            for (one, other), evidence in zip(ends, found, strict=True)
        ]


def _joined(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.concat_batches([pa.RecordBatch.from_pylist([], schema), *batches])
