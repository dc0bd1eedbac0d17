import itertools

import pyarrow as pa
import pydantic

from assay.jobs.flow import Flow
from assay.jobs.kernels import Rows, is_spread, stored, streamed
from assay.jobs.lineage import Lineage
from assay.jobs.step import MAIN, Names, Outlets, Step
from assay.jobs.wiring import Wiring
from assay.values.counted import as_text


class UnionStep(Step):
    """Adds the rows of other steps at the end. Columns are matched by name: one that a step lacks is empty in its
    rows, and one whose types differ becomes text."""

    with_: Names = pydantic.Field(alias="with")
    """The other steps, in order."""

    def build(self, wiring: Wiring) -> Outlets:
        flows = [wiring.input, *map(wiring.other, self.with_)]
        fields: dict[str, pa.Field] = {}
        for flow in flows:
            for field in flow.schema:
                first = fields.setdefault(field.name.casefold(), field)
                kind = field.type if first.type == field.type else pa.string()
                fields[field.name.casefold()] = pa.field(first.name, kind)
        schema = pa.schema(fields.values())

        def aligned(flow: Flow) -> Flow:
            own = [(flow.find(field.name), field.type) for field in schema]
            return flow.map(lambda batch: pa.record_batch([_cells(batch, name, kind) for name, kind in own], schema))

        def produce() -> Rows:
            engine = flows[0].engine
            found = [part.rows() for part in parts]
            if any(map(is_spread, found)):
                return engine.chain([stored(engine, schema, rows) for rows in found])
            return itertools.chain.from_iterable(map(streamed, found))

        parts = list(map(aligned, flows))
        united = parts[0].then(schema, produce, *parts[1:])
        united.carries = parts
        united.was_rejected = all(flow.was_rejected for flow in flows)
        for name in united.names:
            united.lineage[name] = Lineage.merged(flow.lineage[own] for flow in flows if (own := flow.find(name)))
        return {MAIN: united}


def _cells(batch: pa.RecordBatch, name: str | None, kind: pa.DataType) -> pa.Array:
    if name is None:
        return pa.nulls(len(batch), kind)
    return batch[name] if batch[name].type == kind else as_text(batch[name])
