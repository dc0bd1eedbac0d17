import dataclasses
import random

import pyarrow as pa
import pytest
from hubbing import ANNA, BORIS, people, rows

from assay.errors import AssayError
from assay.hub import columns, lookups, search
from assay.hub.matcher import Matcher
from assay.hub.model import AbsentError, ClashError

CARD = "4111 1111 1111 1111"


def together(hub, *ids):
    found = hub.entities()
    return len({found[id] for id in ids}) == 1


def test_a_link_joins_two_whole_entities_until_it_is_withdrawn(hub):
    hub.load(rows(a=ANNA, a2=ANNA, b=BORIS, b2=BORIS))
    assert hub.decide("a", "b", True).merges == 1
    hub.load(rows(b3=BORIS))
    hub.refit()
    assert together(hub, "a", "a2", "b", "b2", "b3")
    assert hub.decide("b", "a", None).was == "linked"
    assert (hub.entity("crm:a").size, hub.entity("crm:b").size) == (2, 3)
    assert [event.kind for event in hub.entity("crm:b").history][-1] == "split"


@pytest.mark.parametrize("undo", [None, False])
def test_undoing_links_gives_everyone_their_ids_back(hub, undo):
    other = {"first_name": "Ilse", "last_name": "Zwartkruis", "email": "ilse@zwartkruis.example"}
    hub.load(rows(a=ANNA, b=BORIS, b2=BORIS, c=other))
    old = hub.entities()
    hub.decide("b", "c", True)
    hub.decide("a", "b", True)
    hub.load(rows(b3=BORIS, b4=BORIS))
    hub.decide("a", "b", undo)
    assert (hub.entities()["a"], hub.entity(old["c"]).entity_id) == (old["a"], old["b"])
    hub.decide("b", "c", undo)
    assert hub.entities() == {**old, "b3": old["b"], "b4": old["b"]}
    assert [hub.entity(old[id]).entity_id for id in "abc"] == [old[id] for id in "abc"]


def test_an_unlink_holds_whatever_joins_the_two(hub):
    hub.load(rows(a=ANNA, b=ANNA))
    hub.decide("a", "b", False)
    hub.load(rows(c=ANNA, d=ANNA, a={**ANNA, "city": "TULSA"}))
    assert not together(hub, "a", "b")
    hub.refit()
    assert not together(hub, "a", "b")
    assert hub.decide("a", "b", True).was == "unlinked"
    assert together(hub, "a", "b", "c", "d")


def test_contradictions_are_refused_with_the_decisions_in_the_way(hub):
    hub.load(rows(a=ANNA, b=BORIS, c=BORIS, d=ANNA))
    for pair in (("a", "b", True), ("b", "c", True), ("c", "d", False)):
        hub.decide(*pair)
    assert (together(hub, "a", "b", "c"), together(hub, "a", "d")) == (True, False)
    with pytest.raises(ClashError, match="while crm:a is linked to crm:b and crm:b is linked to crm:c"):
        hub.decide("a", "c", False)
    with pytest.raises(ClashError, match="crm:c is unlinked from crm:d"):
        hub.decide("a", "d", True)
    with pytest.raises(AssayError, match="two different members"):
        hub.decide("a", "a", True)
    assert len(hub.ask(lookups.decisions, 0, 10)) == 3


def test_all_standing_decisions_hold_after_any_changes(hub):
    dice, ids, standing, had = random.Random(1), list("abcdefgh"), {}, {}
    hub.load(rows(**{id: dice.choice([ANNA, BORIS]) for id in ids}))
    for step in range(40):
        pair, is_same = tuple(sorted(dice.sample(ids, 2))), dice.random() < 0.4
        try:
            if step % 20 == 19:
                hub.refit()
            elif step % 4 == 3:
                hub.load(rows(**{pair[0]: dice.choice([ANNA, BORIS])}))
            else:
                hub.decide(*pair, is_same)
                standing[pair] = is_same
        except ClashError:
            pass
        found = hub.entities()
        assert {pair: found[pair[0]] == found[pair[1]] for pair in standing} == standing
        for id in ids:
            had.setdefault(found[id], set()).add(id)
        for entity, its in had.items():  # an id always leads to someone who has had it
            assert hub.entity(entity).entity_id in {found[id] for id in its}
    assert had.keys() - set(found.values())


def test_a_removed_member_is_in_no_file_and_stays_out(hub):
    hub.load(rows(a=ANNA, b=BORIS))
    hub.load(rows(a={**ANNA, "street": "2 Newer Close"}))
    hub.decide("a", "b", True)
    hub.load(people(300, seed=3)[0], "erp")
    hub.remove("a")
    content = b"".join(path.read_bytes() for path in hub.path.parent.iterdir()).lower()
    assert b"vanterpool" in content
    assert [word for word in (b"quistgaard", b"larkspur", b"newer close", b"9185550142") if word in content] == []
    assert (hub.search(**ANNA), hub.ask(lookups.decisions, 0, 10)) == ([], [])
    assert hub.entity("crm:b").history[-1].kind == "removed"
    with pytest.raises(AbsentError, match="was removed"):
        hub.entity("crm:a")
    hub.remove("a")
    assert (hub.load(rows(a=ANNA)).left_out, "a" in hub.entities()) == (1, False)
    assert hub.load(rows(a=ANNA), readmit=True).added == 1


def test_no_hash_of_a_removed_persons_values_stays(hub):
    hub.load(rows(a=ANNA, b=ANNA, c=BORIS, d=BORIS))
    hub.refit()

    def counts(opened):
        found = Matcher.of(opened).scorer.frequencies
        return [*found.of_values("last_name", pa.array(["quistgaard", "vanterpool"])), found.rows("last_name")]

    *both, total = hub.ask(counts)
    hub.remove("a", "b")
    assert (both, hub.ask(counts)) == ([2, 2], [0, 2, total])


def test_what_a_removed_member_held_together_falls_apart(hub):
    hub.load(rows(a=ANNA, b=BORIS, c=ANNA))
    hub.decide("a", "b", True)
    hub.remove("a")
    assert not together(hub, "b", "c")


def test_a_hub_that_was_emptied_gives_new_ids(empty):
    empty.load(rows(a=ANNA, b=BORIS))
    empty.remove("a", "b")
    assert empty.search(**ANNA) == []
    empty.load(rows(a=ANNA, c=ANNA, d=BORIS))
    assert empty.entities() == {"c": 3, "d": 4}
    with pytest.raises(AbsentError, match="has ended"):
        empty.entity(1)


@pytest.mark.parametrize("is_same", [True, False])
def test_a_verdict_takes_a_pair_off_the_review(hub, is_same):
    first, *others = hub.ask(lookups.doubts, 0, 100)
    assert abs(first.probability - 0.5) <= min(abs(each.probability - 0.5) for each in others)
    assert all(each.is_merged == (each.probability > 0.5) for each in others if each.probability != 0.5)
    assert {clue.field: clue.left for clue in first.evidence}["city"] == first.left.values.get("city")
    hub.decide(first.left.name[4:], first.right.name[4:], is_same)
    left = hub.ask(lookups.doubts, 0, 100)
    assert first.id not in [each.id for each in left]
    assert {each.id for each in left} >= {each.id for each in others if each.left.entity_id != first.left.entity_id}
    hub.refit()
    pairs = [(each.left.name, each.right.name) for each in hub.ask(lookups.doubts, 0, 100)]
    assert (first.left.name, first.right.name) not in pairs


@pytest.mark.parametrize(
    "query",
    [
        ANNA,
        {"email": "Annabel.Quistgaard@mail.example"},
        {"phone": "+1 (918) 555-0142"},
        {"last_name": "Quistgard", "birth_date": "29 March 1971"},
        {"first_name": "Quistgaard", "last_name": "Annabel", "city": "Tulsa", "postcode": "74105"},
        {"LAST_NAME": "quistgaard", "id": "17", "city": ""},
    ],
)
def test_a_search_needs_only_some_fields(hub, query):
    sister = {**ANNA, "first_name": "Zoe", "birth_date": "1975-01-20", "phone": "", "email": ""}
    hub.load(rows(a=ANNA, b={**ANNA, "email": ""}, c=sister))
    hits = hub.search(**query)
    assert hits[0].members == ["crm:a", "crm:b"]
    assert sum(hit.score for hit in hits) <= 1.001
    assert (hits[0].score > 0.9) == (len(query) != 3)  # a surname alone cannot tell the sisters apart


@pytest.mark.parametrize(
    "query",
    [
        {"name": "Annabel Quistgaard"},
        {"Name": "Quistgaard"},
        {"name": "annabel", "city": "Tulsa"},
        {"phone": "555-0142"},
        {"street": "81 Larkspur Road, Tulsa"},
        {"ID": " a"},
    ],
)
def test_a_search_takes_what_people_type(hub, query):
    hub.load(rows(a=ANNA))
    assert hub.search(**query)[0].members == ["crm:a"]


def test_a_search_says_what_it_cannot_use(hub):
    assert hub.search(**BORIS) == []
    with pytest.raises(AbsentError, match="CODE:ID"):
        hub.entity("99999999999999999999999")
    with pytest.raises(AssayError, match="Did you mean 'last_name'"):
        hub.search(lastname="x")
    with pytest.raises(AssayError, match="fields that the hub compares"):
        hub.search(city=" ")


def national_ids():
    return list(dict.fromkeys(each.replace("-", "") for each in people(2_000)[0]["national_id"].to_pylist() if each))


def test_a_column_is_sensitive_if_any_system_makes_it_so(hub):
    names = people(2_000)[0]["last_name"][:30]
    numbers = list(filter(None, people(2_000)[0]["national_id"].to_pylist()))[:30]
    for system, values in (("erp", ["a note"] * 30), ("pos", numbers), ("web", [f"4111/{n}" for n in range(30)])):
        hub.load(pa.table({"id": list(map(str, range(30))), "last_name": names, "ref": values}), system)
    assert [m.values["ref"][:4] for m in hub.entity("web:1").members if m.name == "web:1"] == ["****"]


def test_a_rare_sensitive_value_is_found_beyond_the_sample(empty, monkeypatch):
    monkeypatch.setattr(columns, "_SAMPLE_ROWS", 10)
    secrets = ["", *national_ids()[:25], *[""] * 474]
    empty.load(people(2_000)[0][:500].select(["id", "last_name"]).append_column("ssn", pa.array(secrets)))
    assert empty.entity("crm:2").members[0].values["ssn"].startswith("****")


def test_a_sensitive_column_cannot_name_members(empty):
    table = people(2_000)[0][:100].drop_columns(["id", "national_id"])
    with pytest.raises(AssayError, match="Take the ids from another column"):
        empty.load(table.append_column("ssn", pa.array(national_ids()[:100])), id="ssn")
    dice = random.Random(1)
    for digits in (8, 9, 10, 11, 13, 16):
        ids = [str(dice.randrange(10 ** (digits - 1), 10**digits)) for _ in range(100)]
        assert empty.load(table.append_column("account", pa.array(ids)), f"s{digits}", "account").added == 100


def test_sensitive_values_are_masked_unless_asked_for(hub):
    secret = next(filter(None, people(2_000)[0]["national_id"].to_pylist()))
    hub.load(rows(a={**ANNA, "national_id": secret, "street": f"pay by {CARD}"}))

    def everything(**options):
        found = [hub.entity("crm:a", **options), *hub.ask(search.search, {"national_id": secret}, **options)]
        return str([dataclasses.asdict(each) for each in found])

    assert [word in everything() for word in (secret, CARD, "Quistgaard")] == [False, False, True]
    assert all(word in everything(show_sensitive=True) for word in (secret, CARD))
    clues = [clue for doubt in hub.ask(lookups.doubts, 0, 100) for clue in doubt.evidence]
    assert {clue.left[0] for clue in clues if clue.field == "national_id" and clue.left} == {"*"}
