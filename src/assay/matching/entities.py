"""Clustering a whole table, one set of joined rows at a time."""

import functools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.matching.clustering import DOUBTS, cluster
from assay.matching.components import components
from assay.matching.records import ROW
from assay.matching.scoring import Scorer
from assay.values.buffers import as_numpy, from_numpy

_VAST = 5_000
"""Among more joined rows than this, weighing every offer in every round would take most of a match's time."""
_JOINED = f"""SELECT r.*, c.leader AS "#leader" FROM r JOIN c ON r."{ROW}" = c.node UNION ALL BY NAME
    SELECT "left" AS "{ROW}", "right" AS "#right", odds AS "#odds", leader AS "#leader"
    FROM l JOIN c ON "left" = node"""
_ENTITIES = f"""SELECT "{ROW}" AS row, coalesce("right", "{ROW}") AS entity
    FROM r LEFT JOIN (FROM t WHERE merged IS NULL) ON "left" = "{ROW}" """


@dataclass(frozen=True)
class Entities:
    members: Table
    """`row` and `entity`, for every row, in order. An entity is named by its first row."""
    doubts: Table
    """As `clustering.DOUBTS`, in the order of their rows."""


def find_entities(engine: Engine, records: Table, links: Table, scorer: Scorer) -> Entities:
    split = {"r": [ROW], "l": ["left"], "c": ["node"]}
    joined = engine.query(_JOINED, split, r=records, l=links, c=components(engine, links))
    found = engine.transform(engine.grouped(joined, "#leader"), DOUBTS, functools.partial(_clustered, scorer))
    members = engine.query(_ENTITIES, {"r": [ROW], "t": ["left"]}, r=records.select([ROW]), t=found)
    doubts = engine.query("FROM t WHERE merged IS NOT NULL", {"t": []}, t=found)
    return Entities(engine.sort(members, ["row"]), engine.sort(doubts, ["left", "right"]))


def _clustered(scorer: Scorer, batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    """The doubts, after each row with its entity and no verdict."""
    is_record = batch["#right"].is_null()
    records = batch.filter(is_record).sort_by(ROW)
    links = (
        batch.filter(pc.invert(is_record)).select([ROW, "#right", "#odds"]).rename_columns(["left", "right", "odds"])
    )
    sets, sizes = np.unique(as_numpy(records["#leader"]), return_inverse=True, return_counts=True)[1:]
    found = cluster(scorer, records, links, hurried=as_numpy(records[ROW])[sizes[sets] > _VAST])
    columns = [
        records[ROW],
        from_numpy(found.entities),
        from_numpy(np.zeros(len(records))),
        pa.nulls(len(records), pa.bool_()),
    ]
    return pa.concat_batches([pa.record_batch(columns, DOUBTS), found.doubts])
