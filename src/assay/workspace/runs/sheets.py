"""Rows as people get them: as text, masked, and within limits."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from assay.api.outputs import FOR_PEOPLE
from assay.engine import Engine
from assay.errors import AssayError
from assay.jobs.step import each_value
from assay.quality.shown_values import Showing
from assay.report.text import clip
from assay.sources.model import Stream
from assay.sources.writers import write_rows
from assay.values.counted import as_text
from assay.workspace.runs.view_limits import LONGEST_CELL, MOST_DOWNLOAD_BYTES

_FOR_SPREADSHEETS = dataclasses.replace(FOR_PEOPLE, byte_order_mark=True)
"""Excel needs the mark to recognise UTF-8."""


def masked(batches: Iterable[pa.RecordBatch], showing: Showing) -> pa.Table:
    masks = {name: functools.partial(showing.text, name) for name in showing.studies}
    schema = pa.schema([(name, pa.string()) for name in masks])
    hidden = ([each_value(mask)(as_text(batch[name])) for name, mask in masks.items()] for batch in batches)
    return pa.Table.from_batches((pa.record_batch(columns, schema) for columns in hidden), schema)


def as_cells(rows: pa.Table) -> dict[str, Any]:
    columns = ([text and clip(text, LONGEST_CELL) for text in column.to_pylist()] for column in rows.columns)
    return {"columns": rows.column_names, "rows": [list(row) for row in zip(*columns, strict=True)]}


def as_csv(rows: pa.Table, engine: Engine) -> str:
    if rows.nbytes > MOST_DOWNLOAD_BYTES:
        raise AssayError(
            f"These rows hold more than {MOST_DOWNLOAD_BYTES >> 20} MB, which is the limit of a download. "
            "Write them out with a job."
        )
    file = engine.scratch_path().with_suffix(".csv")
    write_rows(file, Stream(rows.schema, iter(rows.to_batches())), engine, _FOR_SPREADSHEETS)
    return file.read_bytes().decode()
