"""Lays members out as rows with named columns, for an export or to pick golden records from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from assay.hub.members import DAY_FIRST, ENTITY, SYSTEM
from assay.hub.store import Hub, HubState
from assay.matching.golden import Survivorship
from assay.matching.model import Model
from assay.matching.uniting import iso_dates
from assay.sources.names import unique_names

_PARTS = ("first_name", "last_name")
_PARTICLES = "van|von|de|der|den|del|di|da|la|le|du|al|el"
_SUFFIX = r"(?:jn?r|sn?r|junior|senior|ii|iii|iv)\.?"
_FULL_NAMES = (
    rf"(?is)^(?P<first_name>[^,]*?)\s+(?P<last_name>(?:(?:{_PARTICLES})\s+)*[^\s,]+(?:,?\s+{_SUFFIX})?)\s*$",
    r"(?s)^(?P<last_name>[^,]*),(?P<first_name>.*)$",
    r"(?s)^(?P<first_name>.*)(?P<last_name>)$",
)
"""These split "Ann van Dyke", "van Dyke, Ann" and a single word. No word is lost or respelt."""


class _NamePart(NamedTuple):
    """A column of first or of last names, and the columns of full names that fill it for members that lack it."""

    role: str
    full_names: list[int]


@dataclass(frozen=True)
class GoldenLayout:
    """The columns of such rows: `entity_id`, `system`, and then those that are made from the hub's columns."""

    schema: pa.Schema
    sources: dict[str, list[int]]
    """The places that each column takes its value from. The first that has a value counts."""
    codes: list[str]
    name_parts: dict[int, _NamePart]
    """The columns of first or last names that may be filled from full names, by place."""
    dates: dict[int, bool]
    """The places of the date columns whose loads differ in order, with whether the day is first by default."""

    @classmethod
    def of(cls, hub: Hub, *, lined_up: bool) -> Self:
        """With `lined_up`, the columns that one field of the model reads in different systems become one column."""
        state = hub.state
        place_of = {name.casefold(): place for place, name in enumerate(state.columns)}

        def places(names: Sequence[str]) -> list[int]:
            return sorted(place_of[name.casefold()] for name in names if name.casefold() in place_of)

        groups = {place: [place] for place in range(len(state.columns))}
        name_parts = {}
        dates: dict[int, bool] = {}
        fields = Model.model_validate(state.model).fields if lined_up else []
        for field in fields:
            own = places(field.columns)
            full_names = places(field.full_names)
            _line_up(state, groups, own)
            _line_up(state, groups, full_names)
            if own and full_names and field.role in _PARTS:
                name_parts[own[0]] = _NamePart(field.role, full_names)
            if field.role == "date" and len(state.date_orders) > 1:
                dates |= dict.fromkeys(own, field.day_first)
        entity_id, system, *names = unique_names(["entity_id", "system", *(state.columns[place] for place in groups)])
        schema = pa.schema([(entity_id, pa.int64()), *((name, pa.string()) for name in [system, *names])])
        sources = dict(zip(names, groups.values(), strict=True))
        return cls(schema, sources, [each.code for each in state.systems], name_parts, dates)

    def rows(self, members: pa.RecordBatch) -> pa.RecordBatch:
        cells = [pc.coalesce(*(self._cells(members, place) for place in places)) for places in self.sources.values()]
        return pa.record_batch([members[ENTITY], pa.array(self.codes).take(members[SYSTEM]), *cells], self.schema)

    def _cells(self, members: pa.RecordBatch, place: int) -> pa.Array:
        text = members[str(place)]
        if place in self.dates:
            orders = members[DAY_FIRST]
            is_day_first = pc.not_equal(orders, 0) if self.dates[place] else pc.equal(orders, 1)
            return pc.if_else(is_day_first, iso_dates(text, day_first=True), iso_dates(text, day_first=False))
        if place in self.name_parts:
            role, places = self.name_parts[place]
            full = pc.coalesce(*(members[str(each)] for each in places))
            parts = pc.coalesce(*(pc.struct_field(pc.extract_regex(full, each), role) for each in _FULL_NAMES))
            return pc.coalesce(text, pc.utf8_trim_whitespace(parts))
        return text

    def survivorship(self, hub: Hub) -> Survivorship:
        day_first = hub.state.day_first(self.schema.names)
        rules = Survivorship.of(Model.model_validate(hub.state.model), ["system", *self.sources], "system", day_first)
        given = hub.state.latest_year
        return replace(rules, latest_years=dict.fromkeys(self.schema.names, given)) if given else rules

    def golden_columns(self, hub: Hub) -> list[str]:
        """Returns the columns of a golden record. It has no system, no id, and no full name beside both its parts."""

        def split_into(role: str) -> set[int]:
            return {place for part in self.name_parts.values() if part.role == role for place in part.full_names}

        compared = {place for system in hub.state.systems for place in system.compared}
        compared -= split_into("first_name") & split_into("last_name")
        return [name for name, places in self.sources.items() if compared.intersection(places)]


def _line_up(state: HubState, groups: dict[int, list[int]], places: Sequence[int]) -> None:
    """Joins the groups of these places to the first one, unless a system would then have two columns in it."""
    leaders = [place for place in places if place in groups]
    for place in leaders[1:]:
        together = {*groups[leaders[0]], *groups[place]}
        if all(len(together & set(system.columns)) < 2 for system in state.systems):
            groups[leaders[0]] += groups.pop(place)
