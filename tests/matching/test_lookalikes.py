"""Rows that look alike: crowds of one entity, namesakes, generations and twins."""

import csv
import functools
import random

import pyarrow as pa
import pytest
from hubbing import ANNA, BORIS, LocalHub, f1, people
from hypothesis import given
from hypothesis import strategies as st

import assay
from assay import sources
from assay.api.context import read_context
from assay.matching import clustering, standard
from assay.matching.comparing import Comparer
from assay.matching.crowds import without_crowds
from assay.matching.model import Field
from assay.matching.run import match_tables

HOME = {"street": "9 Larkspur Row", "city": "Tulsa", "postcode": "74105", "phone": "918-555-0134"}
TOWN = 250


def town(*added, columns=None):
    """Generated people, and then these rows."""
    table = people(TOWN)[0]
    rows = [row | {"id": f"{TOWN + number}"} for number, row in enumerate(added, 1)]
    table = pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)])
    return table.select(columns or table.column_names)


def matched(table, model=None):
    with read_context({}) as context:
        found = match_tables([sources.load(sources.find_one(table, context), context)], context, model)
        return found.entities.members.to_arrow()["entity"].to_pylist(), found.prepared.scorer.model


def entities(table):
    return matched(table)[0]


@functools.cache
def town_alone():
    return entities(town())


@functools.cache
def crowd_model():
    return matched(town(*[ANNA] * 40))[1]


def with_slips(row, draw):
    def slipped(value):
        at = draw.randrange(len(value))
        return value[:at] + draw.choice("0123456789" if value[at].isdigit() else "aeiost") + value[at + 1 :]

    return {key: draw.choices([value, slipped(value), None], [18, 1, 1])[0] for key, value in row.items() if value}


ONE_PERSON = {
    "equal rows": lambda _: ANNA,
    "slips": lambda number: with_slips(ANNA, random.Random(number)) | {"gender": "F"},
    "no name": lambda _: {key: ANNA[key] for key in ("email", "phone")},
}
MANY_PEOPLE = {
    "a common name": lambda _: {"first_name": "John", "last_name": "Smith", "gender": "M", "city": "Tulsa"},
    "a placeholder": lambda _: {"first_name": "Unknown", "last_name": "Unknown", "city": "Tulsa"},
    "numbered": lambda n: {"first_name": "Test", "last_name": "User", "email": f"test{n}@example.com", "city": "Yuma"},
}


@pytest.mark.parametrize("kind", ONE_PERSON)
def test_a_crowd_is_one_entity_and_leaves_the_other_rows_as_they_were(kind):
    found = entities(town(*map(ONE_PERSON[kind], range(300))))
    assert set(found[TOWN:]) == {TOWN + 1}
    assert f1(found[:TOWN], town_alone()) > 0.98


@pytest.mark.parametrize(("kind", "rows"), [*((kind, 600) for kind in MANY_PEOPLE), ("numbered", 25)])
def test_rows_that_share_only_a_name_stay_apart(kind, rows):
    found = entities(town(*map(MANY_PEOPLE[kind], range(rows))))
    assert len(set(found[TOWN:])) == rows
    assert f1(found[:TOWN], town_alone()) > 0.98


def test_a_person_with_a_common_name_is_found_despite_a_misspelt_street():
    homes = people(80, 2, 0)[0].select(["street", "city", "postcode"]).drop_null().to_pylist()
    homes = list({home["postcode"]: home for home in homes}.values())[:30]
    rows = [
        home | {"first_name": "John", "last_name": "Smith", "street": f"7{number} {street} Row"}
        for number, home in enumerate(homes)
        for street in ("Larkspur", "Larkspr")
    ]
    found = entities(town(*rows))[TOWN:]
    assert found[::2] == found[1::2]
    assert len(set(found)) == len(homes)


@pytest.mark.parametrize("row", [ANNA, {"company": "Acme Widgets", "city": "Tulsa"}])
def test_a_table_of_equal_rows_is_one_entity(row):
    assert set(entities(pa.Table.from_pylist([row] * 300))) == {1}


def test_the_orders_of_a_few_customers_merge_though_some_have_no_email():
    customers = people(40, 1, 0)[0].select(["first_name", "last_name", "email"]).to_pylist()
    buyers = random.Random(1).choices(range(40), [1 / rank for rank in range(1, 41)], k=3_000)
    found = entities(pa.Table.from_pylist([customers[buyer] for buyer in buyers]))
    known = [
        row for row, buyer in enumerate(buyers) if customers[buyer]["email"] not in (None, "n/a", "none@example.com")
    ]
    assert f1([found[row] for row in known], [buyers[row] for row in known]) > 0.99


def test_a_given_model_merges_a_crowd_with_linear_work(monkeypatch):
    model = crowd_model()
    compared, compare = [], Comparer.compare
    monkeypatch.setattr(Comparer, "compare", lambda *given: compared.append(len(given[1])) or compare(*given))

    def work(rows):
        compared.clear()
        assert len(set(matched(town(*[ANNA] * rows), model)[0][TOWN:])) == 1
        return sum(compared)

    assert work(600) < 3.5 * work(200)


def test_weighing_the_strongest_offers_first_changes_little_and_saves_work(monkeypatch):
    draw, model = random.Random(1), crowd_model()
    table = town(*(with_slips(with_slips(person, draw), draw) for person in (ANNA, BORIS) * 150))
    weighed, evidence = [], clustering._Clustering._evidence
    monkeypatch.setattr(
        clustering._Clustering, "_evidence", lambda *given: weighed.append(len(given[1])) or evidence(*given)
    )
    thorough, work = matched(table, model)[0], sum(weighed)
    weighed.clear()
    monkeypatch.setattr("assay.matching.entities._VAST", 100)
    monkeypatch.setattr(clustering, "_MANY_OFFERS", 3)
    assert f1(matched(table, model)[0], thorough) > 0.99
    assert sum(weighed) < 0.9 * work


def test_a_hub_merges_a_crowd_and_its_later_members(tmp_path):
    hub, table = LocalHub(tmp_path / "hub.sqlite"), town(*[ANNA] * 300)
    hub.load(table[:-20])
    assert not hub.load(table[-20:]).is_rematched
    assert len(set(list(hub.entities().values())[TOWN:])) == 1


def test_a_hub_keeps_new_namesakes_apart_without_a_new_fit(tmp_path):
    hub, table = LocalHub(tmp_path / "hub.sqlite"), town(*map(MANY_PEOPLE["a common name"], range(43)))
    hub.load(table[:TOWN])
    assert not hub.load(table[TOWN:-3]).is_rematched
    hub.load(table[-3:])
    assert len(set(list(hub.entities().values())[TOWN:])) == 43


@given(st.lists(st.tuples(st.sampled_from(["ann", "bo", None]), st.sampled_from("12"), st.integers(1, 60)), max_size=5))
def test_thinning_crowds_keeps_order_and_spares_small_tables(blocks):
    fields = [Field(name="first", role="first_name"), Field(name="phone", role="phone")]
    rows = [{"first": first, "phone": phone} for first, phone, size in blocks for _ in range(size)]
    schema = pa.schema([("first", pa.string()), ("phone", pa.string())])
    records = pa.RecordBatch.from_pylist(rows, schema).append_column("row", pa.array(range(len(rows)), pa.int64()))
    kept = without_crowds(records, fields, ["first"])["row"].to_pylist()
    assert kept == sorted(set(kept))
    assert len(kept) == len(rows) if len(rows) <= 30 else kept


SPELLINGS = {
    "own column": lambda first, last, suffix: {"first_name": first, "last_name": last, "suffix": suffix},
    "last name": lambda first, last, suffix: {"first_name": first, "last_name": f"{last} {suffix}"},
    "full name": lambda first, last, suffix: {"name": f"{first} {last} {suffix}"},
    "beside its parts": lambda first, last, suffix: {"first": first, "last": last, "name": f"{first} {last} {suffix}"},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_generations_stay_apart_even_through_a_row_with_no_suffix(spelling):
    spelt = SPELLINGS[spelling]
    named = [row for row in town().to_pylist() if row["first_name"] and row["last_name"]]
    rows = [spelt(row["first_name"], row["last_name"], "") | {key: row[key] for key in HOME} for row in named]
    families = {"Voss": ("Sr", "Jr."), "Quill": ("Senior", "Junior"), "Harkin": ("II", "III"), "Li": ("Jr", "")}
    for number, (last, suffixes) in enumerate(families.items(), 1):
        home = HOME | {"street": f"{number}7 {last}ton Row", "phone": f"918-5{number}{number}-0{number}3{number}"}
        rows += [spelt("John", last, suffix) | home for suffix in (*suffixes, "")]
    found = entities(pa.Table.from_pylist(rows))[len(named) :]
    *two_people, one_person = zip(found[::3], found[1::3], found[2::3], strict=True)
    assert all(elder != younger and plain in (elder, younger) for elder, younger, plain in two_people)
    assert len(set(one_person)) == 1


def test_a_junior_who_becomes_a_senior_at_work_is_one_person():
    table = town(ANNA, ANNA, columns=["first_name", "last_name", "email", "phone"])
    grades = [("Junior", "Senior")[number % 2] for number in range(len(table))]
    assert len(set(entities(table.append_column("grade", pa.array(grades)))[TOWN:])) == 1


@pytest.mark.parametrize(
    ("name", "last", "generation"),
    [
        ("John Smith, Junior", "smith", "jr"),
        ("Smith, Jr., John", "smith", "jr"),
        ("Smith Senior, John", "smith", "sr"),
        ("SMITH, JOHN III", "smith", "iii"),
        ("John Smith, Jr., MD", "smith", "jr"),
        ("John Smith 3rd", "smith", "iii"),
        ("João Silva Júnior", "silva", "jr"),
        ("John Senior", "senior", ""),
        ("Senior, John", "senior", ""),
        ("Smith, Junior", "smith", ""),
    ],
)
def test_the_generation_in_a_full_name(name, last, generation):
    parts = (standard.last_of_full_name, standard.generation_of_full_name)
    assert [part(pa.array([name]))[0].as_py() for part in parts] == [last, generation]


@pytest.mark.parametrize("columns", [None, ["id", "first_name", "last_name", "birth_date"]])
def test_twins_stay_apart_or_are_offered_for_review(tmp_path, columns):
    pairs = {"Voss": ("Mary", "Susan"), "Brooks": ("Jayden", "Kayden"), "Ostrow": ("Daniel", "Danielle")}
    pairs |= {"Dupont": ("Robert", "Robret")}
    rows = [
        HOME | {"first_name": first, "last_name": last, "birth_date": f"200{n}-03-1{n}", "street": f"{n} {last} Row"}
        for n, (last, firsts) in enumerate(pairs.items(), 1)
        for first in firsts
    ]
    found = assay.match(town(*rows, columns=columns), review=tmp_path / "review.csv").entity_ids.to_pylist()
    with (tmp_path / "review.csv").open(encoding="utf-8-sig") as file:
        doubtful = {(row["first_name_a"], row["first_name_b"]) for row in csv.DictReader(file)}
    assert found[TOWN] != found[TOWN + 1]
    assert found[-2] == found[-1]
    assert [last for last, firsts in pairs.items() if firsts in doubtful] == ["Voss", "Brooks", "Ostrow"]


def test_an_official_number_shows_that_two_first_names_are_one_person():
    rows = [ANNA | {"first_name": first, "national_id": "512-33-8841"} for first in ("Mary", "Susan")]
    assert len(set(entities(town(*rows))[TOWN:])) == 1
