"""Members as the rows that golden records are picked from."""

from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from assay.hub.members import DAY_FIRST, ENTITY, SYSTEM
from assay.hub.store import Hub
from assay.matching.golden import Survivorship
from assay.matching.model import Model
from assay.matching.uniting import iso_dates
from assay.sources.names import unique_names

_PARTS = ("first_name", "last_name")
_PARTICLES, _SUFFIX = "van|von|de|der|den|del|di|da|la|le|du|al|el", r"(?:jn?r|sn?r|junior|senior|ii|iii|iv)\.?"
_FULL_NAMES = (
    rf"(?is)^(?P<first_name>[^,]*?)\s+(?P<last_name>(?:(?:{_PARTICLES})\s+)*[^\s,]+(?:,?\s+{_SUFFIX})?)\s*$",
    r"(?s)^(?P<last_name>[^,]*),(?P<first_name>.*)$",
    r"(?s)^(?P<first_name>.*)(?P<last_name>)$",
)
"""Every word goes to one of the two, as it was written."""


@dataclass(frozen=True)
class Layout:
    """`entity_id`, `system`, and then some columns, each with the first value among some of the hub's."""

    schema: pa.Schema
    sources: list[list[int]]
    codes: list[str]
    full_names: dict[int, tuple[str, list[int]]]
    """By the place of a column of first or last names: its role, and the full names that stand in for it."""
    dates: dict[int, bool]
    """The places of dates that loads have spelt in different ways, each with the order of those that showed none."""

    @classmethod
    def of(cls, hub: Hub, *, lined_up: bool) -> Self:
        """Lined up, the columns that one field reads in different systems are one, under the first's name."""
        state, groups = hub.state, {place: [place] for place in range(len(hub.state.columns))}
        places = {name.casefold(): place for place, name in enumerate(state.columns)}
        full_names, dates = {}, dict[int, bool]()
        for field in Model.model_validate(state.model).fields if lined_up else ():
            whole, full = (
                sorted(places[name.casefold()] for name in names if name.casefold() in places)
                for names in (field.columns, field.full_names)
            )
            for own in ([place for place in each if place in groups] for each in (whole, full)):
                for place in own[1:]:
                    together = {*groups[own[0]], *groups[place]}
                    if all(len(together & set(system.columns)) < 2 for system in state.systems):
                        groups[own[0]] += groups.pop(place)
            if whole and full and field.role in _PARTS:
                full_names[whole[0]] = field.role, full
            if field.role == "date" and len(state.date_orders) > 1:
                dates |= dict.fromkeys(whole, field.day_first)
        names = unique_names(["entity_id", "system", *(state.columns[place] for place in groups)])
        schema = pa.schema([(names[0], pa.int64()), *((name, pa.string()) for name in names[1:])])
        return cls(schema, list(groups.values()), [system.code for system in state.systems], full_names, dates)

    def rows(self, members: pa.RecordBatch) -> pa.RecordBatch:
        cells = [pc.coalesce(*(self._cells(members, place) for place in places)) for places in self.sources]
        return pa.record_batch([members[ENTITY], pa.array(self.codes).take(members[SYSTEM]), *cells], self.schema)

    def _cells(self, members: pa.RecordBatch, place: int) -> pa.Array:
        text, orders = members[str(place)], members[DAY_FIRST]
        if place in self.dates:
            is_day_first = pc.not_equal(orders, 0) if self.dates[place] else pc.equal(orders, 1)
            return pc.if_else(is_day_first, *(iso_dates(text, day_first=order) for order in (True, False)))
        if place in self.full_names:
            role, places = self.full_names[place]
            full = pc.coalesce(*(members[str(each)] for each in places))
            parts = pc.coalesce(*(pc.struct_field(pc.extract_regex(full, each), role) for each in _FULL_NAMES))
            return pc.coalesce(text, pc.utf8_trim_whitespace(parts))
        return text

    def survivorship(self, hub: Hub) -> Survivorship:
        day_first = hub.state.day_first(self.schema.names)
        rules = Survivorship.of(Model.model_validate(hub.state.model), self.schema.names[1:], "system", day_first)
        given = hub.state.latest_year
        return replace(rules, latest_years=dict.fromkeys(self.schema.names, given)) if given else rules

    def golden_columns(self, hub: Hub) -> list[str]:
        """An entity has no system, no id in one, and no full name beside its first and last."""
        compared = {place for system in hub.state.systems for place in system.compared}
        parts = list(self.full_names.values())
        firsts, lasts = ({place for its, places in parts if its == role for place in places} for role in _PARTS)
        compared -= firsts & lasts
        names = zip(self.schema.names[2:], self.sources, strict=True)
        return [name for name, places in names if compared.intersection(places)]
