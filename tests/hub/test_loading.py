import csv
import itertools
import sqlite3

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hubbing import ANNA, BORIS, f1, people, rows
from hypothesis import given
from hypothesis import strategies as st

from assay.api.context import read_context
from assay.errors import AssayError
from assay.hub import export, index, loads, members, store
from assay.hub.matcher import Matcher
from assay.hub.model import Author
from assay.matching.model import Model

OTHER_NAMES = ["Key", "Forename", "Surname", "Sex", "DOB", "Address", "Town", "Zip", "Tel", "E-mail", "SSN"]


def exported(hub, path, golden=False):
    with read_context({}) as context:
        hub.ask(export.export, path, context.engine, golden=golden)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def model_of(hub, **changes):
    return Model.model_validate({**hub.ask(lambda opened: opened.state.model), **changes})


def test_many_loads_give_nearly_the_entities_of_one(hub, empty):
    table, truth = people(2_000)
    cuts = [0, 1, 3, 40, 1_400, 1_600, 1_800, 1_999, 2_000]
    tallies = [empty.load(table[start:end]) for start, end in itertools.pairwise(cuts)]
    assert [tally.is_rematched for tally in tallies] == [True] * 4 + [False] * 4
    grown, whole = (list(each.entities().values()) for each in (empty, hub))
    assert f1(grown, whole) > 0.98
    assert f1(grown, truth) > f1(whole, truth) - 0.015 > 0.94


def test_a_hub_that_began_without_duplicates_finds_them_later(empty):
    table, truth = people(2_000)
    firsts = np.sort(np.unique(truth, return_index=True)[1])
    later = np.setdiff1d(np.arange(len(truth)), firsts)
    tally = empty.load(table.take(firsts))
    assert tally.entities > 0.99 * tally.members
    assert not empty.load(table.take(later[:25])).is_rematched
    order = [truth[place] for place in (*firsts, *later)]
    assert f1(list(empty.entities().values()), order[: len(firsts) + 25]) > 0.85
    assert empty.load(table.take(later[25:200])).is_rematched
    assert f1(list(empty.entities().values()), order[: len(firsts) + 200]) > 0.93


def test_loading_the_same_rows_changes_nothing(hub):
    before = hub.entities()
    tally = hub.load(people(2_000)[0])
    assert (tally.added, tally.updated, tally.unchanged, hub.entities()) == (0, 0, 2_000, before)
    assert hub.load(people(2_000)[0][:0], "erp").members == 2_000


def test_ids_outlast_a_refit(hub):
    before = hub.entities()
    hub.refit()
    assert hub.entities() == before


def test_an_update_splits_an_entity_and_its_id_stays_with_the_unchanged(hub):
    hub.load(rows(a=ANNA, b=ANNA))
    old = hub.entities()
    assert hub.load(rows(a=BORIS)).splits == 1
    now = hub.entities()
    assert now == {**old, "a": max(old.values()) + 1}
    (event,) = hub.entity("crm:a").history
    assert (event.kind, event.entity_id, event.other_id, event.members) == ("split", old["a"], now["a"], ["crm:a"])
    assert [hit.members for hit in hub.search(email=ANNA["email"])] == [["crm:b"]]


def test_a_merged_id_leads_to_its_successor_until_its_members_leave(hub):
    hub.load(rows(a=ANNA, b=BORIS))
    old = hub.entities()
    assert hub.load(rows(b=ANNA)).merges == 1
    merged = hub.entity(old["b"])
    assert (merged.entity_id, [event.kind for event in merged.history]) == (old["a"], ["merged"])
    hub.load(rows(b=BORIS))
    assert hub.entities()["b"] == hub.entity(old["b"]).entity_id == old["b"]


def test_a_member_keeps_the_columns_that_a_load_lacks(hub):
    hub.load(rows(a=ANNA))
    assert hub.load(pa.table({"ID": [" a "], "City": ["Reno"], "phone": pa.nulls(1, pa.string())})).updated == 1
    expected = {key: value for key, value in ANNA.items() if key != "phone"} | {"id": " a ", "city": "Reno"}
    assert hub.entity("crm:a").members[0].values == expected


def test_systems_with_other_column_names_line_up(empty, tmp_path):
    table, truth = people(2_000)
    names = OTHER_NAMES
    empty.load(table[:1_500])
    empty.load(table[1_500:1_900].rename_columns(names), "erp", "key")
    assert not empty.load(table[1_900:].rename_columns(names), "ERP", "key").is_rematched
    assert f1(list(empty.entities().values()), truth) > 0.94
    assert list(exported(empty, tmp_path / "all.csv")[0]) == ["entity_id", "system", *table.column_names, *names]
    golden = exported(empty, tmp_path / "golden.csv", golden=True)
    assert list(golden[0]) == ["entity_id", *table.column_names[1:]]
    assert [int(row["entity_id"]) for row in golden] == sorted(set(empty.entities().values()))
    assert sum(bool(row["last_name"]) for row in golden) > 0.95 * len(golden)


def test_a_golden_record_has_each_name_once_and_dates_in_one_spelling(hub, tmp_path):
    table = people(2_000)[0][:300]
    days = pc.strptime(table["birth_date"], "%Y-%m-%d", "s", error_is_null=True)
    names = pc.binary_join_element_wise(table["last_name"], table["first_name"], ", ").to_pylist()
    odd = {"Ann Marie van der Berg": ("Ann Marie", "van der Berg"), "Jo Quill, Jr.": ("Jo", "Quill, Jr.")}
    odd |= {"Zwart, Ulla B": ("Ulla B", "Zwart"), "Xochitl": ("Xochitl", "")}
    born = [*pc.strftime(days, "%d/%m/%Y").to_pylist(), *["03/04/1871"] * len(odd)]
    hub.load(pa.table({"key": list(range(len(born))), "full name": [*names, *odd], "born": born}), "erp", "key")
    golden = exported(hub, tmp_path / "golden.csv", golden=True)
    assert list(golden[0]) == ["entity_id", *table.column_names[1:]]
    assert [(row["first_name"], row["last_name"]) for row in golden if row["birth_date"] == "1871-04-03"] == [
        *odd.values()
    ]


def test_a_system_keeps_one_column_of_ids_however_loads_name_it(hub):
    tally = hub.load(people(2_000)[0].rename_columns({"id": "memIdnum"}), id="memIdnum")
    assert (tally.unchanged, "memIdnum" in hub.entity(1).members[0].values) == (2_000, False)


def test_a_first_member_that_was_taken_for_a_header_is_not_repeated(hub):
    with pytest.raises(AssayError, match="pass --no-header") as refusal:
        hub.load(pa.table({"Bo Ek": ["Al Roy"], "bo@ek.example": ["al@roy.example"]}))
    assert "Bo Ek" not in str(refusal.value)


def test_each_load_keeps_its_own_order_of_day_and_month(hub):
    hub.load(rows(a={**ANNA, "birth_date": "03/04/1971"}, b={**BORIS, "birth_date": "17/11/1988"}))
    hub.load(rows(c={**BORIS, "birth_date": "11/17/1988"}, d={**BORIS, "birth_date": "03/04/1971"}))
    hub.refit()
    assert hub.search(birth_date="1971-04-03")[0].members == ["crm:a"]
    assert "crm:d" in hub.search(birth_date="1971-03-04")[0].members


def test_members_in_crowded_buckets_are_found(hub):
    namesakes = {f"n{number}": {**BORIS, "phone": "", "email": ""} for number in range(150)}
    hub.load(rows(**namesakes))
    hub.load(rows(late=namesakes["n0"]))
    found = hub.entities()
    assert {found[id] for id in namesakes} == {found["late"]}


@pytest.mark.parametrize(
    ("ids", "message"),
    [(["x", "y", " x"], "row 3 repeats row 1"), (["x", " ", None], "row 2 has none, row 3 has none")],
)
def test_repeated_and_missing_ids_are_refused_by_row(hub, ids, message):
    before = hub.entities()
    with pytest.raises(AssayError, match=message):
        hub.load(pa.table({"id": ids, "city": ["Oslo"] * 3}))
    assert hub.entities() == before


def test_another_id_column_is_refused(hub):
    with pytest.raises(AssayError, match="have been in the column 'id'"):
        hub.load(rows(a=ANNA), id="email")
    with pytest.raises(AssayError, match="have been in the column 'id'"):
        hub.load(rows(a=ANNA).drop_columns("id"), id="email")


@pytest.mark.parametrize("first", [0, 1])
def test_columns_are_matched_on_even_if_their_first_load_had_no_values(hub, first):
    table = people(2_000)[0][:200].rename_columns(OTHER_NAMES)
    hub.load(pa.table({name: ["blank" if name == "Key" else ""] for name in OTHER_NAMES})[:first], "erp", "key")
    hub.load(table, "erp", "key")
    found = hub.entities()
    assert sum(found[id] == found[f"erp:{id}"] for id in table["Key"].to_pylist()) > 190


def test_the_index_follows_a_system_that_gains_a_known_column(hub):
    hub.load(people(2_000)[0][:200].rename_columns(OTHER_NAMES), "erp", "key")
    hub.load(pa.table({"Key": ["1"], "email": ["someone@else.example"]}), "erp", "key")

    def missing(opened):
        matcher = Matcher.of(opened)
        batch = pa.concat_batches(list(members.everyone(opened)))
        return sum(size for *_, size in opened.state.segments) - len(matcher.entries(matcher.records(batch)))

    assert hub.ask(missing) == 0


def test_an_id_stays_with_the_unchanged_however_a_load_is_cut_up(hub, monkeypatch):
    monkeypatch.setattr(loads, "_SETTLED_AT_A_TIME", 1)
    hub.load(rows(a=ANNA, b=ANNA, c=ANNA, d=ANNA))
    old = hub.entities()["d"]
    hub.load(rows(a=BORIS, b=BORIS, c=BORIS), overwrite=True)
    assert hub.entities()["d"] == old


def test_a_first_load_that_fails_leaves_no_hub(empty):
    with pytest.raises(AssayError, match="No column can tell"):
        empty.load(rows(a={"city": ""}))
    assert [path.suffix for path in empty.path.parent.iterdir()] == [".lock"]


def test_values_come_back_exactly(hub, tmp_path):
    odd = ['say "hi", \\ and\r\nbye', "nul\0and\x1f", "  007 ", "𝔘ñí\u2028", "=1+1", "null", "{}"]
    table = pa.table({"id": [f'"{n}é\\' for n in range(len(odd))], "system": odd, "entity_id": odd[::-1]})
    table = table.append_column("last_name", people(2_000)[0]["last_name"][: len(odd)])
    hub.load(table, "odd")
    assert hub.load(table, "odd").unchanged == len(odd)
    found = exported(hub, tmp_path / "out.csv")[2_000:]
    assert [(row["system"], row["id"], row["system_2"], row["entity_id_2"]) for row in found] == [
        ("odd", *row.values()) for row in table.drop_columns("last_name").to_pylist()
    ]


def test_a_given_model_is_kept_by_loads_and_its_rules_by_refits(hub):
    hub.load(rows(a=ANNA, b={**ANNA, "gender": "M"}))
    assert hub.entity("crm:a").size == 2
    hub.refit(model := model_of(hub, rules={"never_merge_if_different": ["gender"]}))
    assert hub.load(people(1_500, seed=2)[0], "erp").is_rematched
    assert (model_of(hub), hub.entity("crm:a").size) == (model, 1)
    hub.refit()
    assert (model_of(hub).rules, hub.entity("crm:a").size) == (model.rules, 1)
    assert model_of(hub).fields != model.fields


def test_readers_see_the_hub_as_it_was_until_a_change_ends(hub):
    before = hub.entities()
    with pytest.raises(KeyboardInterrupt), hub.changing() as opened:  # noqa: PT012
        opened.run("DELETE FROM members")
        assert hub.entities() == before
        raise KeyboardInterrupt
    assert hub.entities() == before


def test_a_newer_format_and_a_damaged_file_are_refused(hub):
    database = sqlite3.connect(hub.path)
    database.execute(f"PRAGMA user_version = {store.FORMAT + 1}")
    database.close()
    for use in (hub.entities, lambda: hub.load(rows(a=ANNA))):
        with pytest.raises(AssayError, match="Upgrade Assay"):
            use()
    hub.path.write_text("rubbish" * 1_000)
    with pytest.raises(AssayError, match="Cannot use the hub 'people'"):
        hub.entities()


def test_the_stored_keys_are_those_of_this_format(hub):
    """If they change, hubs that exist no longer find their members: raise FORMAT, and index those afresh."""
    fields = [{"name": "last_name", "role": "last_name", "columns": ["last_name"]}]
    fields += [{"name": "birth_date", "role": "date", "columns": ["birth_date"]}]
    hub.load(rows(a=ANNA))
    hub.refit(Model.model_validate({"fields": fields, "buckets": [["start of last_name", "birth_date"]]}))

    def keys(opened):
        matcher, batch = Matcher.of(opened), members.fetch(opened, np.array([2_001]))
        return (matcher.keys(matcher.records(batch))[:, 0] >> np.uint64(32)).tolist()

    assert (store.FORMAT, hub.ask(keys)) == (1, [2223027719, 2474561761, 301961780, 822006597])


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 2**32), st.integers(0, 600)), max_size=8))
def test_the_index_holds_what_a_set_would(tmp_path_factory, steps):
    keys, expected = np.random.default_rng(0).integers(1, 2**32, 40, np.uint64) << np.uint64(32), set()
    with store.writing(tmp_path_factory.mktemp("index") / "hubs" / "h.sqlite", Author("", ""), may_make=True) as hub:
        for is_added, seed, size in steps:
            random = np.random.default_rng(seed)
            entries = set((random.choice(keys, size) | random.integers(1, 50, size, np.uint64)).tolist())
            change = np.array(list(entries - expected if is_added else entries), np.uint64)
            (index.add if is_added else index.discard)(hub, change)
            expected = expected | entries if is_added else expected - entries
        postings = index.Postings(hub, keys)
        ends, sizes = postings.spans(keys)
        found = np.repeat(keys, sizes) | postings.members(ends, sizes).astype(np.uint64)
        assert sorted(found.tolist()) == sorted(expected)
