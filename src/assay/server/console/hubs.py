"""Hubs: searching them, their entities, and stewards' decisions."""

from functools import partial

from fastapi import APIRouter, Response

from assay.server.console import hub_loads, hub_review
from assay.server.console.rendering import url
from assay.server.console.visit import Section, Visitor, one_page
from assay.workspace.model import ConflictError

router = APIRouter()
SECTION = Section("Hubs", "/hubs", [router, hub_loads.router, hub_review.router])
_HITS = 20
_FIELD = "field:"
"""Starts the name of each field of a search."""


@router.get("/hubs")
def hubs_page(visit: Visitor, after: str = "") -> Response:
    hubs, later = one_page(partial(visit.workspace.list_hubs, after), "name")
    return visit.page("hubs.html", hubs=hubs, after=after, later=later)


@router.get("/hubs/{name}")
@router.post("/hubs/{name}/search")
def hub_page(visit: Visitor, name: str) -> Response:
    """A search is posted, which keeps people's details out of addresses and proxies' logs."""
    from assay.report import match_words

    hub, hits = visit.workspace.get_hub(name), None
    if values := {field: text for field in hub.fields if (text := visit.typed(_FIELD + field).strip())}:
        with visit.attempt("search"):
            hits = visit.workspace.search_hub(name, values, _HITS)
    return visit.page("hub.html", hub=hub, hits=hits, words=match_words)


@router.get("/hubs/{name}/entity")
def entity_page(visit: Visitor, name: str, id: str, sensitive: bool = False) -> Response:
    """`id` may also be an earlier id, or a member."""
    hub = visit.workspace.get_hub(name)
    with visit.attempt("entity"):
        entity = visit.workspace.get_entity(name, id, sensitive)
        columns = [column for column in hub.columns if any(column in each.values for each in entity.members)]
        return visit.page("hub_entity.html", hub=hub, entity=entity, columns=columns, asked=id, sensitive=sensitive)
    return hub_page(visit, name)


@router.post("/hubs/{name}/entities/{id}")
def decide(visit: Visitor, name: str, id: str) -> Response:
    visit.require("operator", "decide on two members")
    workspace, action, pair = visit.workspace, visit.typed("do"), (visit.typed("one"), visit.typed("other").strip())
    with visit.attempt("decide"):
        if action in ("link", "unlink"):
            ruling, done = workspace.decide_pair(name, *pair, action == "link"), f"{action.capitalize()}ed"
        else:
            standing = workspace.get_entity(name, pair[0]).decisions
            if visit.typed("decision") not in [str(each.id) for each in standing if {*each.members} == {*pair}]:
                raise ConflictError(f"Nothing was changed: {' and '.join(pair)} have been settled meanwhile.")
            ruling, done = workspace.withdraw_decision(name, *pair), "Withdrew the decision on"
        return visit.go(url("/hubs/{}/entity", name, id=id), hub_review.news_of(done, ruling))
    return entity_page(visit, name, id)


@router.post("/hubs/{name}/delete")
def delete_hub(visit: Visitor, name: str) -> Response:
    visit.workspace.delete_hub(name)
    return visit.go("/hubs", f"Deleted {name}.")
