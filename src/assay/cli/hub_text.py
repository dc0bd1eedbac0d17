"""Prints hubs, entities and doubtful pairs in a terminal."""

import sys
from collections.abc import Sequence

from assay.cli.stored import cell, print_table
from assay.hub.model import Decision, Doubt, Entity, Event, Hit, HubSummary, Ruling
from assay.phrases import counted
from assay.report.text import clip

_LONGEST_VALUE = 32
_LONGEST_LINE = 90
_MEMBERS_ABREAST = 3
_MEMBERS_NAMED = 4


def print_hubs(hubs: Sequence[HubSummary]) -> None:
    print_table(list(map(_hub_row, hubs)), "There are no hubs. `assay hub load` makes one.")


def print_decisions(decisions: Sequence[Decision]) -> None:
    print_table(list(map(_decision_row, decisions)), "There are no decisions.")


def _hub_row(hub: HubSummary) -> dict[str, object]:
    counts = {"members": hub.members, "entities": hub.entities, "doubts": hub.doubts}
    return {"name": hub.name, **counts, "systems": list(hub.systems), "changed": hub.changed}


def _decision_row(decision: Decision) -> dict[str, object]:
    verdict = "linked" if decision.is_same else "unlinked"
    return {"members": decision.members, "decision": verdict, "user": decision.user, "time": decision.time}


def print_hub(hub: HubSummary) -> None:
    print_table([{**_hub_row(hub), "systems": [f"{code} ({count:,})" for code, count in hub.systems.items()]}])
    print(f"\nColumns: {cell(hub.columns)}\nCompared: {cell(hub.fields)}")
    print("Its model is fixed." if hub.is_model_fixed else "Its model is fitted again as it grows.")


def print_hits(hits: Sequence[Hit]) -> None:
    rows = [
        {
            "entity": hit.entity_id,
            "score": _percent(hit.score).rjust(6),
            "members": _some(hit.members),
            "best fit": clip(", ".join(hit.values.values()), _LONGEST_LINE),
        }
        for hit in hits
    ]
    print_table(rows, "No entity fits these values. One of them must be whole and right: a part is not searched for.")


def print_entity(entity: Entity, asked: str) -> None:
    if asked.strip().isdigit() and int(asked) != entity.entity_id:
        print(f"Entity {int(asked)} was merged into entity {entity.entity_id}.\n")
    print(f"Entity {entity.entity_id} has {counted(entity.size, 'member')}.")
    columns = dict.fromkeys(name for values in (entity.golden, *(m.values for m in entity.members)) for name in values)
    for start in range(0, len(entity.members), _MEMBERS_ABREAST):
        members = entity.members[start : start + _MEMBERS_ABREAST]
        sides = {member.name: member.values for member in members}
        if start == 0:
            sides = {"Golden record": entity.golden, **sides}
        print()
        _print_abreast(list(columns), sides)
    for rows in (list(map(_decision_row, entity.decisions)), list(map(_event_row, entity.history))):
        if rows:
            print()
            print_table(rows)


def print_doubts(doubts: Sequence[Doubt]) -> None:
    if not doubts:
        print("No pairs are in doubt.", file=sys.stderr)
    for number, doubt in enumerate(doubts):
        left, right = doubt.left, doubt.right
        place = (
            f"merged in entity {left.entity_id}"
            if doubt.is_merged
            else f"apart, in entities {left.entity_id} and {right.entity_id}"
        )
        if number:
            print()
        print(f"Pair {doubt.id}: {_percent(doubt.probability)} likely the same, and {place}.")
        clues = {clue.field: clue for clue in doubt.evidence}
        sides = {
            left.name: {name: clue.left or "" for name, clue in clues.items()},
            right.name: {name: clue.right or "" for name, clue in clues.items()},
            "Likeness": {name: clue.level for name, clue in clues.items()},
            "Bits": {name: f"{clue.weight:+5.1f}" for name, clue in clues.items() if clue.level != "missing"},
            "Note": {name: ", ".join(clue.reasons) for name, clue in clues.items()},
        }
        _print_abreast(list(clues), sides)


def of_ruling(ruling: Ruling) -> str:
    (one, its), (other, others) = ruling.entities.items()
    if its == others:
        return f"{one} and {other} are in entity {its}."
    return f"{one} is in entity {its}, and {other} in entity {others}."


def _print_abreast(fields: Sequence[str], sides: dict[str, dict[str, str]]) -> None:
    """Prints a row for each field. Unlike `print_table`, it keeps the letter case of the members' names."""
    from rich.cells import cell_len, set_cell_size

    sides = {name: values for name, values in sides.items() if any(values.values())}
    lines = [["", *sides]]
    lines += [[field, *(clip(values.get(field, ""), _LONGEST_VALUE) for values in sides.values())] for field in fields]
    columns = [list(map(cell, column)) for column in zip(*lines, strict=True)]
    padded = [[set_cell_size(text, max(map(cell_len, column))) for text in column] for column in columns]
    print("\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True)))


def _event_row(event: Event) -> dict[str, object]:
    words = {
        "merged": f"entity {event.entity_id} merged into {event.other_id}",
        "split": f"split from entity {event.entity_id} to {event.other_id}",
        "withdrawn": "decision withdrawn",
    }
    what = words.get(event.kind, event.kind)
    return {
        "time": event.time,
        "user": event.user,
        "cause": event.action,
        "event": what,
        "members": _some(event.members),
    }


def _some(names: Sequence[str]) -> list[str]:
    if len(names) <= _MEMBERS_NAMED:
        return list(names)
    return [*names[:_MEMBERS_NAMED], f"and {len(names) - _MEMBERS_NAMED:,} more"]


def _percent(chance: float) -> str:
    text = f"{chance:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)
