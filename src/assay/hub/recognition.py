"""Refuses a load that has the ids of known members but is about other people, as when the wrong file is given."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from assay.errors import AssayError
from assay.hub import members
from assay.hub.matcher import Matcher, compared_columns
from assay.hub.store import Hub
from assay.matching.model import Field
from assay.matching.records import column_for
from assay.matching.scoring import Scorer, states_of
from assay.sources import Loaded, ReadContext
from assay.values.buffers import Bools, Ints, as_numpy

HOW_TO_CONFIRM = "confirm the load with `--overwrite`, or with `overwrite: true` in a job's step or the API."
_FEWEST_STRANGERS = 3
"""Fewer strangers than this are taken for corrections of single members."""
_MOST_COMPARED = 1_000
_RECOGNISING_BITS = 7
"""About one stranger in a hundred shares values that weigh this much."""
_NAMES = ("first_name", "last_name", "name")
_LASTING = (*_NAMES, "date")
"""The roles that do not change when someone moves, or gets a new phone."""
_SHARED_BY_MANY = ("gender", "postal_code", "text")


class StrangersError(AssayError):
    """The load would change most known members beyond recognition. It can be repeated with `overwrite`."""


def refuse_strangers(
    hub: Hub,
    loaded: Loaded,
    system: int,
    updated: Ints,
    known: int,
    earlier_columns: list[dict[str, str]],
    context: ReadContext,
) -> None:
    """Raises `StrangersError` if most of the load's known members have become strangers.

    Call it once the rows are stored, and the members' old values are in the table `earlier`.
    `known` counts the rows whose ids the hub had. `earlier_columns` are the `compared_columns` before the load.
    """

    def are_most(count: int) -> bool:
        return count >= _FEWEST_STRANGERS and 2 * count > known

    if not are_most(len(updated)):
        return
    sample = updated[:: 1 + len(updated) // _MOST_COMPARED]
    is_stranger = _are_strangers(hub, loaded, system, sample, earlier_columns, context)
    count = round(is_stranger.mean() * len(updated))
    if are_most(count):
        code = hub.state.systems[system].code
        about = "about " if len(sample) < len(updated) else ""
        (example,) = members.names_of(hub, sample[is_stranger][:1]).values()
        raise StrangersError(
            f"This load would change {about}{count:,} of its {known:,} known members beyond recognition, such as "
            f"{example}, so nothing was changed. If the ids in {loaded.name} are not those of {code}, give it a "
            f"system of its own. If they are, {HOW_TO_CONFIRM}"
        )


def _are_strangers(
    hub: Hub, loaded: Loaded, system: int, numbers: Ints, earlier_columns: list[dict[str, str]], context: ReadContext
) -> Bools:
    """Flags the members whose new row has next to nothing in common with their old values.

    The row must also replace the member's whole name, or a name and another lasting value. Only the load's own columns
    count, since a member keeps its old values in the others, whoever the row is about.
    """
    scorer = Matcher.of(hub).scorer
    columns = compared_columns(hub.state)
    if not scorer.model.fields:
        return np.zeros(len(numbers), bool)
    names = set(map(str.casefold, loaded.table.names))
    columns[system] = {name: place for name, place in columns[system].items() if name.casefold() in names}
    reader = _reading_new_names(scorer, loaded, list(columns[system]), context)
    old = Matcher(scorer, earlier_columns).records(members.fetch(hub, numbers, "earlier"))
    new = Matcher(reader, columns).records(members.fetch(hub, numbers))

    fields = reader.model.fields
    places = np.arange(len(numbers))
    comparison = scorer.comparer(pa.concat_batches([old, new])).compare(places, places + len(numbers))
    states = states_of(fields, comparison.levels)
    agrees = np.array([states[field.name, "agreeing"] for field in fields])
    had_value = np.array([as_numpy(old[field.name].is_valid()) for field in fields])
    is_loaded = np.array([column_for(field, list(columns[system])) is not None for field in fields])
    is_lost = had_value & is_loaded[:, None] & ~agrees

    # Members that have no names, such as addresses, are known by whatever tells them apart.
    telling = [place for place, field in enumerate(fields) if field.role not in _SHARED_BY_MANY]
    naming = _with_roles(fields, _NAMES) or telling or list(range(len(fields)))
    loses_name = is_lost[naming].any(axis=0) & (is_lost[naming] == had_value[naming]).all(axis=0)
    loses_two = is_lost[naming].any(axis=0) & (is_lost[_with_roles(fields, _LASTING)].sum(axis=0) >= 2)
    shared = scorer.weights(comparison) * agrees
    shared[_with_roles(fields, _SHARED_BY_MANY)] = 0
    is_recognised = shared.sum(axis=0) >= _RECOGNISING_BITS
    strangers: Bools = (loses_name | loses_two) & ~is_recognised
    return strangers


def _with_roles(fields: Sequence[Field], roles: Sequence[str]) -> list[int]:
    return [place for place, field in enumerate(fields) if field.role in roles]


def _reading_new_names(scorer: Scorer, loaded: Loaded, columns: list[str], context: ReadContext) -> Scorer:
    """Returns the scorer with its name fields also reading new columns, such as `name` for `last_name`."""
    fields = scorer.model.fields
    if all(column_for(field, columns) for field in fields if field.role in _NAMES):
        return scorer
    from assay.matching.columns import columns_of
    from assay.profiling.model import ProfileOptions
    from assay.profiling.table import study_columns

    read = {name.casefold() for field in fields for name in (*field.columns, *field.full_names)}
    unread = {name.casefold() for name in columns} - read
    names = [name for name in loaded.table.names if name.casefold() in unread]
    studies = study_columns(loaded, context, ProfileOptions(), names)
    found, _ = columns_of(loaded.name, studies, stands_alone=False)

    def widened(field: Field) -> Field:
        for column in found:
            if column.role == field.role and column.tells in ("name", "family"):
                key = "full_names" if column.is_part else "columns"
                return field.model_copy(update={key: [*getattr(field, key), column.name]})
        return field

    return replace(scorer, model=scorer.model.model_copy(update={"fields": list(map(widened, fields))}))
