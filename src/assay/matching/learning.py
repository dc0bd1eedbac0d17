"""A model from the records alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.matching import blocking
from assay.matching.buckets import BucketKeys
from assay.matching.crowds import thinned, without_crowds
from assay.matching.fitting import fit
from assay.matching.frequencies import Frequencies
from assay.matching.model import Field, Model
from assay.matching.records import ROW, counted_values
from assay.matching.relatives import TWINS_ODDS, are_people
from assay.matching.scoring import Scorer, probability
from assay.matching.training import are_picked, chance_of_both, draw_pairs
from assay.values.buffers import Hashes, as_numpy, from_numpy

SAMPLE_ROWS = 60_000
"""About as many rows as are ever held in one place."""
_RANDOM_PAIRS, _PAIRS_BY_FIELD, _PAIRS_BY_BUCKET = 60_000, 5_000, 2_000
_SAMPLED_BUCKETS, _PICKING_BUCKETS = 50, 4
_MATCHES_TRIED = 10_000
_NAMESAKES = 0.25
"""It lets a name alone join a few more rows than an entity usually has, but not dozens."""


def even_sample(engine: Engine, records: Table) -> pa.RecordBatch:
    return _sample(engine, records, [], None, SAMPLE_ROWS / max(records.rows, 1))


def frequencies_of(sample: pa.RecordBatch, usual: pa.RecordBatch, fields: Sequence[Field], rows: int) -> Frequencies:
    """Counts the values of `usual`, which is the even sample without its crowds."""
    surplus = rows * (1 - len(usual) / max(len(sample), 1))
    return Frequencies.of(counted_values(usual, fields), len(sample) / max(rows, 1), surplus)


def learn(
    engine: Engine,
    records: Table,
    sample: pa.RecordBatch,
    fields: list[Field],
    identifying: Mapping[str, str],
    sources: Sequence[str],
) -> Scorer:
    """`sample` is the even one."""
    usual, crowd_rows = thinned(sample, fields, identifying)
    frequencies = frequencies_of(sample, usual, fields, records.rows)
    scorer = Scorer(_unfitted(fields, identifying, crowd_rows), frequencies, records.rows, sources)
    rows = round(scorer.usual_rows)
    offered = blocking.candidates(usual, _keys(usual, frequencies), fields, rows)
    imagined = blocking.imagined(usual, fields, offered)
    picking, rate, together = list[list[str]](), 1.0, usual
    if len(sample) < records.rows:
        picking = blocking.chosen(offered, imagined, np.full(imagined.shape[1], 1 / imagined.shape[1]), rows)[
            :_PICKING_BUCKETS
        ]
        rate = SAMPLE_ROWS / records.rows / (len(picking) + 1)
        together = without_crowds(_sample(engine, records, picking, frequencies, rate), fields, identifying, crowd_rows)

    keys = _keys(together, frequencies)
    drawn = draw_pairs(
        [
            (np.ones(len(together), np.uint64), _RANDOM_PAIRS),
            *((keys.of([field.name]), _PAIRS_BY_FIELD) for field in fields),
            *((keys.of(each.parts), _PAIRS_BY_BUCKET) for each in offered[:: 1 + len(offered) // _SAMPLED_BUCKETS]),
        ]
    )
    stands_for = drawn.stands_for / chance_of_both(
        _picking_keys(together, picking, frequencies), rate, drawn.left, drawn.right
    )
    comparison = scorer.comparer(together).compare(drawn.left, drawn.right)
    scorer = fit(scorer, comparison, stands_for, identifying)

    chances = probability(scorer.odds(comparison))
    matches = np.flatnonzero(chances >= 0.5)
    tried = matches[:: 1 + len(matches) // _MATCHES_TRIED]
    shared = np.hstack([blocking.shared_by(keys, offered, drawn.left[tried], drawn.right[tried]), imagined])
    real = len(tried) / (len(tried) + 200) * 0.95
    worth = np.concatenate(
        [
            real * stands_for[tried] / max(stands_for[tried].sum(), 1),
            np.full(imagined.shape[1], (1 - real) / imagined.shape[1]),
        ]
    )
    return replace(
        scorer, model=scorer.model.model_copy(update={"buckets": blocking.chosen(offered, shared, worth, rows)})
    )


def _unfitted(fields: list[Field], identifying: Mapping[str, str], crowd_rows: int) -> Model:
    """A model with all that is given and not learnt."""
    model = Model(fields=fields, buckets=[], crowd_rows=crowd_rows)
    suffixes = [field.name for field in fields if field.role == "generation"]
    names = [field.name for field in fields if field.role.endswith("_name") and field.name in identifying]
    of_people = {"twins_odds": TWINS_ODDS, "namesakes": _NAMESAKES} if are_people(fields, identifying) else {}
    return model.model_copy(update={"generations_in": [*suffixes, *names], **of_people})


def _keys(records: pa.RecordBatch, frequencies: Frequencies) -> BucketKeys:
    return BucketKeys(dict(zip(records.schema.names, records.columns, strict=True)), frequencies)


def _picking_keys(records: pa.RecordBatch, buckets: list[list[str]], frequencies: Frequencies | None) -> list[Hashes]:
    own = as_numpy(records[ROW]).view(np.uint64)
    return [own, *(map(_keys(records, frequencies).of, buckets) if frequencies else ())]


def _sample(
    engine: Engine, records: Table, buckets: list[list[str]], frequencies: Frequencies | None, rate: float
) -> pa.RecordBatch:
    def picked(batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(from_numpy(are_picked(_picking_keys(batch, buckets, frequencies), rate)))

    parts = [pa.RecordBatch.from_pylist([], records.schema), *engine.gather(records, picked)]
    return pa.concat_batches(parts).sort_by(ROW)
