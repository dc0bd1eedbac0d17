"""The pages that list and search hubs, and show an entity with its decisions."""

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
"""The names of the search form's inputs start with this."""


@router.get("/hubs")
def hubs_page(visit: Visitor, after: str = "") -> Response:
    hubs, later = one_page(partial(visit.workspace.list_hubs, after), "name")
    return visit.page("hubs.html", hubs=hubs, after=after, later=later)


@router.get("/hubs/{name}")
@router.post("/hubs/{name}/search")
def hub_page(visit: Visitor, name: str) -> Response:
    """Shows a hub and its search. A search is posted, which keeps people's details out of URLs and proxies' logs."""
    from assay.report import match_words

    hub = visit.workspace.get_hub(name)
    hits = None
    if values := {field: text for field in hub.fields if (text := visit.typed(_FIELD + field).strip())}:
        with visit.attempt("search"):
            hits = visit.workspace.search_hub(name, values, _HITS)
    return visit.page("hub.html", hub=hub, hits=hits, words=match_words)


@router.get("/hubs/{name}/entity")
def entity_page(visit: Visitor, name: str, id: str, sensitive: bool = False) -> Response:
    """Shows an entity. `id` may also be an id that merged into it, or a member's name."""
    hub = visit.workspace.get_hub(name)
    with visit.attempt("entity"):
        entity = visit.workspace.get_entity(name, id, sensitive)
        columns = [column for column in hub.columns if any(column in each.values for each in entity.members)]
        return visit.page("hub_entity.html", hub=hub, entity=entity, columns=columns, asked=id, sensitive=sensitive)
    return hub_page(visit, name)


@router.post("/hubs/{name}/entities/{id}")
def decide(visit: Visitor, name: str, id: str) -> Response:
    visit.require("operator", "decide on two members")
    workspace = visit.workspace
    action = visit.typed("do")
    one, other = visit.typed("one"), visit.typed("other").strip()
    with visit.attempt("decide"):
        if action in ("link", "unlink"):
            ruling = workspace.decide_pair(name, one, other, action == "link")
            done = f"{action.capitalize()}ed"
        else:
            standing = workspace.get_entity(name, one).decisions
            if visit.typed("decision") not in [str(each.id) for each in standing if {*each.members} == {one, other}]:
                raise ConflictError(f"Nothing was changed: {one} and {other} have been settled meanwhile.")
            ruling = workspace.withdraw_decision(name, one, other)
            done = "Withdrew the decision on"
        return visit.go(url("/hubs/{}/entity", name, id=id), hub_review.news_of(done, ruling))
    return entity_page(visit, name, id)


@router.post("/hubs/{name}/delete")
def delete_hub(visit: Visitor, name: str) -> Response:
    visit.workspace.delete_hub(name)
    return visit.go("/hubs", f"Deleted {name}.")
