"""A hub's members, or its golden records, as a file. Nothing is masked."""

from pathlib import Path

from assay import reach
from assay.engine import Engine
from assay.engine.table import rebatched
from assay.files import replacing
from assay.hub import members
from assay.hub.golden import Layout
from assay.hub.store import Hub
from assay.matching.golden import golden_records
from assay.sources.model import Stream
from assay.sources.writers import write_rows


def export(hub: Hub, path: Path, engine: Engine, *, golden: bool) -> int:
    """Gives the number of rows. Members come in the order in which they were added, and entities by id."""
    layout = Layout.of(hub, lined_up=golden)
    rows = Stream(layout.schema, map(layout.rows, rebatched(members.everyone(hub))))
    if golden and hub.state.members:
        table = golden_records(engine, engine.load(rows.schema, rows.batches), "entity_id", layout.survivorship(hub))
        rows = Stream(table.schema, table.stream())
    if golden:
        names = ["entity_id", *layout.golden_columns(hub)]
        rows = Stream(rows.schema.empty_table().select(names).schema, (batch.select(names) for batch in rows.batches))
    with replacing(path) as aside:
        write_rows(aside, rows, engine)
        reach.supervisor.before_publishing()
    return hub.state.entities if golden else hub.state.members
