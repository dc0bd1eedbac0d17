"""Members as the rows that golden records are picked from."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from assay.hub.members import ENTITY, SYSTEM
from assay.hub.store import Hub
from assay.matching.golden import Survivorship
from assay.matching.model import Model
from assay.sources.names import unique_names


@dataclass(frozen=True)
class Layout:
    """`entity_id`, `system`, and then some columns, each with the first value among some of the hub's."""

    schema: pa.Schema
    sources: list[list[int]]
    codes: list[str]

    @classmethod
    def of(cls, hub: Hub, *, lined_up: bool) -> Self:
        """Lined up, the columns that one field reads in different systems are one, under the first's name."""
        state, groups = hub.state, {place: [place] for place in range(len(hub.state.columns))}
        places = {name.casefold(): place for place, name in enumerate(state.columns)}
        for field in Model.model_validate(state.model).fields if lined_up else ():
            for names in (field.columns, field.full_names):
                own = sorted({places.get(name.casefold(), -1) for name in names} & groups.keys())
                for place in own[1:]:
                    together = {*groups[own[0]], *groups[place]}
                    if all(len(together & set(system.columns)) < 2 for system in state.systems):
                        groups[own[0]] += groups.pop(place)
        names = unique_names(["entity_id", "system", *(state.columns[place] for place in groups)])
        schema = pa.schema([(names[0], pa.int64()), *((name, pa.string()) for name in names[1:])])
        return cls(schema, list(groups.values()), [system.code for system in state.systems])

    def rows(self, members: pa.RecordBatch) -> pa.RecordBatch:
        cells = [pc.coalesce(*(members[str(place)] for place in places)) for places in self.sources]
        return pa.record_batch([members[ENTITY], pa.array(self.codes).take(members[SYSTEM]), *cells], self.schema)

    def survivorship(self, hub: Hub) -> Survivorship:
        day_first = hub.state.day_first(self.schema.names)
        return Survivorship.of(Model.model_validate(hub.state.model), self.schema.names[1:], "system", day_first)

    def golden_columns(self, hub: Hub) -> list[str]:
        """An entity has no system, and no id in one."""
        systems = hub.state.systems
        compared = {place for system in systems for place in system.columns if place not in system.id_columns}
        names = zip(self.schema.names[2:], self.sources, strict=True)
        return [name for name, places in names if compared.intersection(places)]
