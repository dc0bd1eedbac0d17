"""The page on which a steward decides doubtful pairs, one at a time. `after` is the id of the last pair skipped."""

import bisect

from fastapi import APIRouter, Response

from assay.hub.model import Doubt, Ruling
from assay.server.console.rendering import url
from assay.server.console.visit import Visitor
from assay.workspace.service import Service

router = APIRouter()
_LEAST_SCALE = 10
"""The evidence bars span at least this many bits, so that slight evidence looks slight."""


@router.get("/hubs/{name}/review")
def review_page(
    visit: Visitor, name: str, after: int = 0, back: int = 0, one: str = "", other: str = "", sensitive: bool = False
) -> Response:
    """Shows the next pair, or the pair `back`, whose decision has just been undone.

    `one` and `other` are the members that have just been decided, which the page offers to undo.
    """
    from assay.report import match_words

    hub = visit.workspace.get_hub(name)
    doubt = next(iter(visit.workspace.list_doubts(name, back - 1 if back else after, 1, sensitive)), None)
    return visit.page(
        "hub_review.html",
        hub=hub,
        doubt=doubt,
        uncompared=_uncompared(doubt, hub.columns) if doubt else [],
        heaviest=max([_LEAST_SCALE, *(abs(clue.weight) for clue in (doubt.evidence if doubt else ()))]),
        decided={"one": one, "other": other} if one and other else None,
        after=after,
        back=back,
        sensitive=sensitive,
        words=match_words,
    )


@router.post("/hubs/{name}/review")
def review(visit: Visitor, name: str, after: int = 0, doubt: int = 1, sensitive: bool = False) -> Response:
    visit.require("operator", "decide on two members")
    workspace = visit.workspace
    action = visit.typed("do")
    one, other = visit.typed("one"), visit.typed("other")
    settled = f"Nothing was changed: {one} and {other} have been settled meanwhile."

    def onward(news: str, **more: object) -> Response:
        return visit.go(url("/hubs/{}/review", name, after=after or None, sensitive=sensitive or None, **more), news)

    with visit.attempt("review"):
        if action not in ("link", "unlink"):
            if not _is_own_decision(workspace, name, one, other):
                return onward(settled)
            last = _last_id(workspace, name)
            ruling = workspace.withdraw_decision(name, one, other)
            returned = workspace.list_doubts(name, last)  # The pair joins the end of the queue.
            back = next((each.id for each in returned if {each.left.name, each.right.name} == {one, other}), None)
            return onward(news_of("Withdrew the decision on", ruling), back=back)
        waiting = [(each.left.name, each.right.name) for each in workspace.list_doubts(name, doubt - 1, 1)]
        if waiting != [(one, other)]:  # Another steward was quicker, or the form was sent twice.
            return onward(settled)
        ruling = workspace.decide_pair(name, one, other, action == "link")
        return onward(news_of(f"{action.capitalize()}ed", ruling), one=one, other=other)
    return review_page(visit, name, after, sensitive=sensitive)


def news_of(done: str, ruling: Ruling) -> str:
    first, second = ruling.entities.values()
    now = f"Both are in entity {first}" if first == second else f"They are in entities {first} and {second}"
    return f"{done} {' and '.join(ruling.entities)}. {now}."


def _is_own_decision(workspace: Service, name: str, one: str, other: str) -> bool:
    decisions = workspace.get_entity(name, one).decisions
    return any({*each.members} == {one, other} and each.user == workspace.caller.name for each in decisions)


def _last_id(workspace: Service, name: str) -> int:
    """Returns the last doubt's id. It bisects, since listing a long queue would explain each of its pairs."""
    return bisect.bisect_left(range(1 << 32), True, key=lambda after: not workspace.list_doubts(name, after, 1))


def _uncompared(doubt: Doubt, columns: list[str]) -> list[str]:
    """Returns the columns that have a value which the evidence does not show."""
    sides = (
        (doubt.left.values, {None, *(clue.left for clue in doubt.evidence)}),
        (doubt.right.values, {None, *(clue.right for clue in doubt.evidence)}),
    )
    return [column for column in columns if any(values.get(column) not in shown for values, shown in sides)]
