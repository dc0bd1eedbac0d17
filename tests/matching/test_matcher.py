"""The matcher, judged against the truth of generated people and small tables written out here."""

import collections
import contextlib
import itertools
import random
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from engines import parts_engine
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from assay.documents import parse_document
from assay.engine import Engine
from assay.errors import AssayError
from assay.matching import buckets, learning, standard
from assay.matching.clustering import _Clustering, cluster
from assay.matching.comparing import Comparer
from assay.matching.components import components
from assay.matching.frequencies import Frequencies
from assay.matching.likeness import Pairs
from assay.matching.links import LINKS
from assay.matching.model import Field, Model, Rules
from assay.matching.records import standardised
from assay.matching.roles import ROLES
from assay.matching.run import match_tables
from assay.matching.scoring import Scorer
from assay.matching.training import are_picked, chance_of_both, draw_pairs
from assay.matching.vocabulary import Vocabulary
from assay.progress import silent
from assay.sources import Loaded, ReadContext, ReadOptions
from assay.sources.model import ReadLog

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from people import generate

NO_COUNTS = Frequencies.of({"f": pa.array([], pa.string())}, 1)
Found = collections.namedtuple("Found", "entities model unused")


def match(*tables, model=None, engine=None):
    with contextlib.nullcontext(engine) if engine else Engine() as engine:
        loaded = [
            Loaded(f"t{number}", "", engine.load(table.schema, table.combine_chunks().to_batches()), ReadLog(), None)
            for number, table in enumerate(map(pa.table, tables))
        ]
        found = match_tables(loaded, ReadContext(engine, ReadOptions(), silent), model)
        unused = {each.column: each.reason for each in found.prepared.unused}
        return Found(found.entities.members.to_arrow()["entity"].to_pylist(), found.prepared.scorer.model, unused)


def f1(entities, truth):
    def pairs(labels):
        return sum(count * (count - 1) // 2 for count in collections.Counter(labels).values())

    return 2 * pairs(zip(entities, truth, strict=True)) / (pairs(entities) + pairs(truth))


def people(rows, seed, **options):
    table = generate(rows, seed, **options)
    return table.drop_columns("truth"), table["truth"].to_pylist()


def with_rows(table, rows):
    return pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)])


@pytest.fixture(scope="module")
def town():
    table, truth = people(3_000, 5)
    return table, truth, match(table)


def test_generated_people_are_found(town):
    _, truth, found = town
    assert f1(found.entities, truth) > 0.97
    assert found.unused == {"id": "it numbers the rows"}


def test_a_saved_model_gives_the_same_entities_on_any_engine(town):
    table, _, found = town
    model = parse_document(found.model.to_yaml().encode(), Path("model.yaml")).as_model(Model)
    with parts_engine() as engine:
        assert match(table, model=model, engine=engine).entities == found.entities


def test_spark_learns_the_same_model(town, spark_backend, monkeypatch):
    monkeypatch.setattr("engines.TinyLimits.is_small", lambda _, table: True)  # as real limits would, in fewer jobs
    table, _, found = town
    with parts_engine(backend=spark_backend) as engine:
        assert match(table, engine=engine) == found


def test_a_sample_of_the_rows_is_enough_to_learn_from(town, monkeypatch):
    table, truth, whole = town
    monkeypatch.setattr(learning, "SAMPLE_ROWS", 1_000)
    found = match(table)
    assert f1(found.entities, truth) > 0.96
    assert found.model.duplicates_per_row == pytest.approx(whole.model.duplicates_per_row, rel=0.3)


@pytest.mark.parametrize("seed", [1, 2])
def test_households_without_duplicates_stay_apart(seed):
    table, truth = people(3_000, seed, duplicates=0)
    assert len(set(match(table).entities)) >= 0.995 * len(truth)


def test_a_couple_stays_two_people_among_duplicates(town):
    home = {"last_name": "Quillfeather", "street": "9 Larkspur Row", "city": "Oslo", "postcode": "40404"}
    home |= {"phone": "415-555-0134", "email": "quillfeathers@example.org"}
    anna, paul = {"first_name": "Anna", "birth_date": "1971-03-04"}, {"first_name": "Paul", "birth_date": "1968-11-23"}
    # The last row could be either of them, and must not join the two.
    rows = [home | anna, home | anna, home | paul, home | paul, home]
    one, same, other, other_again, _ = match(with_rows(town[0], rows)).entities[-5:]
    assert one == same != other == other_again


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("Mia", "F", "2001-04-09", "455-20-7731"), ("Leo", "M", "2001-04-09", "455-20-7732")),
        (("Daniel", "M", "1998-01-11", "312-44-9087"), ("Danielle", "F", "1998-01-11", "587-12-9904")),
        (("John", "M", "1950-02-03", "201-33-4576"), ("John", "M", "1981-10-21", "587-12-9904")),
        (("John Sr", "M", None, None), ("John Jr.", "M", None, None)),
    ],
)
def test_twins_and_namesakes_stay_two_people(one, other):
    home = {"last_name": "Quillfeather", "street": "9 Larkspur Row", "city": "Oslo", "phone": "415-555-0134"}
    rows = [
        home | dict(zip(["first_name", "gender", "birth_date", "national_id"], own, strict=True))
        for own in (one, other)
    ]
    assert len(set(match(with_rows(people(60, 1)[0], rows)).entities[-2:])) == 2


def test_customers_do_not_merge_on_a_first_name():
    draw = random.Random(1)
    names = list(
        itertools.product(["Ronald", "Donna", "Eric", "Betty"], ["White", "Torres", "Adams", "Evans", "Brown"])
    )
    buyers = draw.choices(names, k=120)
    rows = {
        "customer": [" ".join(name) for name in buyers],
        "email": [f"{'.'.join(name)}@mail.example" for name in buyers],
    }
    assert f1(match(rows).entities, buyers) == 1


def test_measurements_are_no_duplicates():
    draw = random.Random(1)
    rows = [
        {"at": f"2024-05-01 {hour:02}:00:00", "sensor": f"S{sensor}", "temp": f"20.{draw.randint(1, 4)}"}
        for hour in range(24)
        for sensor in range(5)
    ]
    assert len(set(match(pa.Table.from_pylist(rows)).entities)) == len(rows)


def test_each_table_is_read_from_the_column_that_was_lined_up():
    numbers = [f"{201 + number}-33-{4576 + 37 * number}" for number in range(30)]
    names = people(30, 2, duplicates=0)[0].select(["first_name", "last_name"]).to_pydict()
    found = match(names | {"ref": numbers}, names | {"ref": list(map(str, range(30))), "ssn": numbers})
    assert found.model.fields[-1].columns == ["ssn", "ref"]


def test_a_person_with_many_rows_is_no_filler(town):
    row = next(row for row in town[0].to_pylist() if all(row.values()) and "000" not in row["phone"])
    found = match(with_rows(town[0].drop_columns("id"), [row] * 200))
    assert not any(field.missing for field in found.model.fields)
    assert len(set(found.entities[-200:])) == 1


def test_filler_is_no_evidence(town):
    filler = {"birth_date": "1900-01-01", "phone": "000-000-0000", "email": "noemail@example.com", "street": "N/A"}
    rows = [filler | {"first_name": "John", "last_name": name} for name in ("Abara", "Lindqvist", "Okonkwo")]
    assert len(set(match(with_rows(town[0], rows)).entities[-3:])) == 3


def test_a_column_that_repeats_others_adds_nothing(town):
    table, _, found = town
    names = zip(table["first_name"].to_pylist(), table["last_name"].to_pylist(), strict=True)
    table = table.append_column("display", pa.array([f"{first or ''} {last or ''}" for first, last in names]))
    again = match(table.append_column("contact", table["email"]))
    assert again.entities == found.entities
    assert again.unused["display"] == again.unused["contact"] == "it repeats other columns"


def test_tables_with_other_columns_are_linked(town):
    table, truth, _ = town
    rest = table.slice(1_500).to_pylist()
    other = {
        "Key": [str(number) for number in range(len(rest))],
        "Tel": [row["phone"] for row in rest],
        "Customer": [f"{row['last_name'] or ''}, {row['first_name'] or ''}".upper() for row in rest],
        "Born": [row["birth_date"] and ".".join(reversed(row["birth_date"].split("-"))) for row in rest],
        "Town": [row["city"] for row in rest],
        "Line": [row["street"] for row in rest],
    }
    found = match(table.slice(0, 1_500), other)
    read = {field.name: {*field.columns, *field.full_names} for field in found.model.fields}
    expected = {"first_name": "Customer", "last_name": "Customer", "birth_date": "Born", "phone": "Tel", "city": "Town"}
    assert all(column in read[field] for field, column in expected.items())
    assert f1(found.entities, truth) > 0.93


def test_sites_of_one_agency_stay_apart():
    draw, syllables = random.Random(3), ["ba", "lor", "wen", "tis", "mu", "kar", "dell", "pho", "rin", "stu", "gav"]

    def word():
        return "".join(draw.choices(syllables, k=4)).title()

    def phone():
        return f"312-{draw.randint(200, 999)}-{draw.randint(1000, 9999)}"

    agencies = [
        {"agency": f"{word()} Trust", "hotline": phone(), "web": f"www.{word()}.example", "head": f"{word()} {word()}"}
        for _ in range(40)
    ]
    rows, truth = [], []
    for site in range(600):
        own = {"site name": f"{word()} Center", "address": f"{draw.randint(1, 900)} {word()} Street", "phone": phone()}
        own |= draw.choice(agencies)
        for _ in range(draw.choice([1, 1, 2, 3])):
            rows.append(
                {key: value if key == "site name" or draw.random() < 0.75 else "" for key, value in own.items()}
            )
            truth.append(site)
    assert f1(match(pa.Table.from_pylist(rows)).entities, truth) > 0.97


def test_a_handful_of_rows():
    rows = {
        "name": ["Robert Lindqvist", "Bob Lindqvist", "Maria Okafor", "OKAFOR, MARIA", "Maria Jensen", "Chen Wei"],
        "dob": ["1980-04-05", "1980-05-04", "1975-12-01", "1975-12-01", "1990-07-19", "1966-02-27"],
        "email": ["rl@example.com", "RL@example.com", "", "m.okafor@example.org", "mj@example.net", ""],
    }
    assert match(rows).entities == [1, 1, 3, 3, 5, 6]


def test_nothing_to_compare_is_refused():
    with pytest.raises(AssayError, match="No column can tell"):
        match({"id": ["1", "2", "3"], "note": ["", "", ""]})


def by_hand(**changes):
    weights = {"same": 12, "different": -1}
    fields = [Field(name=name, role="code", columns=[name], weights=weights, strangers=0) for name in ("a", "tax")]
    return Model(**{"fields": fields, "buckets": [["a"]], **changes})


def test_different_tax_ids_never_merge_even_through_a_row_without_one():
    rows = {"a": ["x1", "x1", "x1"], "tax": ["71", "", "82"]}
    assert match(rows, model=by_hand()).entities == [1, 1, 1]
    first, middle, last = match(rows, model=by_hand(rules=Rules(never_merge_if_different=["tax"]))).entities
    assert first != last
    assert middle in (first, last)


def test_a_rule_can_force_a_merge():
    rows, model = {"a": ["x1", "y2", "z3"], "tax": ["71", "82", "71"]}, by_hand(threshold=0.999999)
    assert match(rows, model=model).entities == [1, 2, 3]
    forcing = model.model_copy(update={"rules": Rules(always_merge_if_same=[["tax"]])})
    assert match(rows, model=forcing).entities == [1, 2, 1]


def test_one_huge_bucket_costs_linear_work(monkeypatch):
    compared, compare = [], Comparer.compare
    monkeypatch.setattr(Comparer, "compare", lambda *given: compared.append(len(given[1])) or compare(*given))
    rows = 4_000
    found = match({"a": ["x1"] * rows, "tax": ["71"] * rows}, model=by_hand(rules=Rules(always_merge_if_same=[["a"]])))
    assert set(found.entities) == {1}
    assert sum(compared) < 50 * rows


def test_a_star_merges_in_few_rounds(monkeypatch):
    rounds, best = [], _Clustering._mutually_best
    monkeypatch.setattr(_Clustering, "_mutually_best", lambda *given: rounds.append(1) or best(*given))
    model, rows = by_hand(), 1_000
    records = standardised(pa.record_batch({"a": ["x1"] * rows}), model.fields, {})
    links = pa.record_batch([[1] * (rows - 1), range(2, rows + 1), [9.0] * (rows - 1)], LINKS)
    assert set(cluster(Scorer(model, NO_COUNTS, rows), records, links).entities) == {1}
    assert len(rounds) < 30


def test_both_rules_hold_in_a_large_bucket():
    rules = Rules(never_merge_if_different=["tax"], always_merge_if_same=[["a"]])
    taxes = [f"7{number % 20}" for number in range(140)]
    assert f1(match({"a": ["x1"] * 140, "tax": taxes}, model=by_hand(rules=rules)).entities, taxes) == 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("{name: '#row', role: code}", "start with #"),
        ("{name: a, role: code}, {name: A, role: code}", "same name"),
        ("{name: a, role: code, weights: {typo: 3}}", "more than `same`"),
        ("{name: a, role: code, swaps_with: a}", "one other at most"),
        ("{name: a, role: cod}", "Did you mean 'code'"),
    ],
)
def test_a_model_that_would_mislead_is_refused(fields, message):
    with pytest.raises(AssayError, match=message):
        parse_document(f"fields: [{fields}]\nbuckets: []".encode(), Path("model.yaml")).as_model(Model)


def level(role, left, right):
    field = Field(name="f", role=role, columns=["f"], day_first=True)
    records = standardised(pa.record_batch({"f": [left, right]}), [field], {})
    found = (
        Comparer(records, Model(fields=[field], buckets=[]), NO_COUNTS)
        .compare(np.array([0]), np.array([1]))
        .levels[0, 0]
    )
    return [*ROLES[role].names, "missing"][found]


@pytest.mark.parametrize(
    ("role", "left", "right", "expected"),
    [
        ("first_name", "José", "JOSE", "same"),
        ("first_name", "Dr. Anna", "anna", "same"),
        ("first_name", "William", "Bill", "nickname"),
        ("first_name", "J.", "John", "initial"),
        ("first_name", "Nat", "Nat", "same"),
        ("first_name", "unknown", "Unknown", "missing"),
        ("first_name", "Ирина", "Ирена", "typo"),
        ("first_name", "Anna", "Paul", "different"),
        ("last_name", "O'Brien", "OBRIEN", "same"),
        ("last_name", "Smith", "Smith-Jones", "part"),
        ("last_name", "Phillips", "Filips", "sounds alike"),
        ("date", "03.04.1980", "1980-04-03", "same"),
        ("date", "1980-03-04", "1980-04-03", "day and month swapped"),
        ("date", "1980-03-04", "1980-83-04", "typo"),
        ("date", "1900-01-01", "1900-01-01", "missing"),
        ("phone", "+44 20 7946 0018", "020 7946 0018 ext. 5", "same"),
        ("phone", "(312) 555-0134", "555-0134", "part"),
        ("phone", "999-999-9999", "999-999-9999", "missing"),
        ("email", "Ann@Example.com", "ann@example.com", "same"),
        ("email", "annlee@example.com", "annlee@mail.test", "same user"),
        ("address", "12 North High Street", "12 N. High St", "same"),
        ("address", "12 High Street", "14 High Street", "other number"),
        ("name", "The Acme Company, Inc.", "ACME", "same"),
        ("name", "Montrachet", "Montrachet Bistro", "within"),
        ("postal_code", "02134-1001", "2134", "same"),
        ("code", "536-90-4399", "536904399", "same"),
        ("gender", "Female", "F", "same"),
        ("number", "1,50", "1.5", "same"),
        ("number", "1,234.50", "1.234,5", "same"),
        ("number", "1,000", "1", "different"),
        ("code", "0", "1", "different"),
        ("last_name", "Hale, Jr.", "Hale Sr", "other generation"),
        ("last_name", "李 娜", "李娜", "same"),
        ("name", "Led Zeppelin I", "Led Zeppelin II", "other number"),
    ],
)
def test_levels(role, left, right, expected):
    assert level(role, left, right) == level(role, right, left) == expected


@given(st.sampled_from(sorted(ROLES)), st.text(max_size=12), st.text(max_size=12))
def test_any_text_can_be_compared_either_way(role, left, right):
    assert level(role, left, right) == level(role, right, left)
    assert level(role, left, left) in ("same", "missing")


@given(st.lists(st.text("abé 1", min_size=1, max_size=9), min_size=2, max_size=8, unique=True))
def test_the_quick_bound_hides_no_near_pair(values):
    left, right = map(np.array, zip(*itertools.combinations(range(len(values)), 2), strict=True))
    pairs = Pairs(Vocabulary("f", pa.array(values), NO_COUNTS), left, right)
    exact = np.array([OSA.distance(values[one], values[other]) for one, other in zip(left, right, strict=True)])
    assert (np.minimum(pairs.edits, pairs.allowed_edits + 1) == np.minimum(exact, pairs.allowed_edits + 1)).all()


@given(st.lists(st.text("aB1 -'.,\t", max_size=8), min_size=1, max_size=6))
def test_words_agree_with_a_plain_split(values):
    expected = [
        " ".join("".join(each if each.isalnum() else " " for each in value.replace("'", "")).lower().split())
        for value in values
    ]
    assert standard.words(pa.array(values)).to_pylist() == expected


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)).filter(lambda pair: pair[0] < pair[1]), max_size=45))
def test_components_agree_with_merging_sets(pairs):
    groups = []
    for pair in pairs:
        touched = [group for group in groups if group & set(pair)]
        groups = [group for group in groups if group not in touched] + [set(pair).union(*touched)]
    links = pa.RecordBatch.from_pylist([{"left": left, "right": right, "odds": 1.0} for left, right in pairs], LINKS)
    with Engine() as engine:
        found = collections.defaultdict(set)
        for row in components(engine, engine.store(LINKS, [links])).to_arrow().to_pylist():
            found[row["leader"]].add(row["node"])
    assert sorted(map(sorted, found.values())) == sorted(map(sorted, groups))


def test_drawn_pairs_stand_for_all_pairs():
    size = 20_000
    rows, own = np.arange(1, size + 1, dtype=np.uint64), np.arange(size, dtype=np.uint64) // np.uint64(4) + np.uint64(1)
    is_picked = are_picked([rows, own], 0.1)
    rows, own = rows[is_picked], own[is_picked]
    drawn = draw_pairs([(np.ones(len(own), np.uint64), 5_000), (own, 1_000)])
    stands_for = drawn.stands_for / chance_of_both([rows, own], 0.1, drawn.left, drawn.right)
    assert stands_for.sum() == pytest.approx(size * (size - 1) / 2, rel=0.15)
    assert stands_for[own[drawn.left] == own[drawn.right]].sum() == pytest.approx(size / 4 * 6, rel=0.15)


def test_bucket_keys_never_change():
    """Hubs store them. If this fails, stored hubs need a migration."""
    keys = buckets.BucketKeys({"f": pa.array(["the quick phoenix@example 1980"])}, NO_COUNTS)
    found = {part: int(keys.of([buckets.part_name("f", part)])[0]) % 10**6 for part in ("", *buckets.PARTS)}
    assert found == {
        "": 749291,
        "initial": 400355,
        "start": 657538,
        "end": 27902,
        "sound": 517475,
        "user": 818607,
        "rare word": 212251,
        "other rare word": 202037,
    }
