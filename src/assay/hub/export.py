"""Writes a hub's members, or its golden records, to a file. Nothing is masked."""

from pathlib import Path

import pyarrow as pa

from assay import reach
from assay.engine import Engine
from assay.engine.table import rebatched
from assay.files import replacing
from assay.hub import members
from assay.hub.golden import GoldenLayout
from assay.hub.store import Hub
from assay.matching.golden import golden_records
from assay.sources.model import Stream
from assay.sources.writers import write_rows


def export(hub: Hub, path: Path, engine: Engine, *, golden: bool) -> int:
    """Writes the file, and returns its number of rows. Members are in the order of their adding, and entities of id."""
    layout = GoldenLayout.of(hub, lined_up=golden)
    rows = Stream(layout.schema, map(layout.rows, rebatched(members.everyone(hub))))
    if golden and hub.state.members:
        table = golden_records(engine, engine.load(rows.schema, rows.batches), "entity_id", layout.survivorship(hub))
        rows = Stream(table.schema, table.stream())
    if golden:
        names = ["entity_id", *layout.golden_columns(hub)]
        rows = Stream(pa.schema(map(rows.schema.field, names)), (batch.select(names) for batch in rows.batches))
    with replacing(path) as aside:
        write_rows(aside, rows, engine)
        reach.supervisor.before_publishing()
    return hub.state.entities if golden else hub.state.members
