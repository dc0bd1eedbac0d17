"""Plants secrets in a table, makes every kind of output that is meant for people, and searches all of them."""

import csv
import json
import random
import re
import string

import pyarrow as pa
import pytest
from hubbing import LocalHub, people
from ingesting import Site, SqliteFile
from running import add_job, ended, log_of, read, remote, until, working
from stdnum import luhn

import assay
from assay.errors import AssayError
from assay.hub import lookups
from assay.ingest import api as ingestion
from assay.workspace.model import Caller
from assay.workspace.service import Service
from assay.workspace.upgrades import open_database

ROWS = 120
SECRET_COLUMNS = ["password", "db_pass", "refresh_token", "pin"]
HOLDING_COLUMNS = ["dsn", "settings", "note", "card"]
COLUMNS = SECRET_COLUMNS + HOLDING_COLUMNS
MARK = "Zq9~"
"""Every planted password starts and ends with it, so that a part of one is found too, and so is its shape."""
LEAK = re.compile(r"(?i)zq9|q9~|Aa9~|Aa#~|73,?915,?\d\d\d|4000 ?0071")
RULES = {
    "rules": [
        *({"column": name, "matches": "x"} for name in COLUMNS),
        {"unique": "password"},
        {"check": "CAST(password AS INTEGER) > 0"},
        {"check": "strptime(dsn, '%Y') IS NULL"},
    ],
    "metrics": [
        *({"value": f"max({name})"} for name in COLUMNS),
        {"value": "avg(pin)", "max": 0},
        {"value": 'max(left("PASSWORD", 4))', "where": "id > 0"},
        {"value": "max(split_part(dsn, ':', 3))"},
        {"name": "short", "value": "sum(CASE WHEN length(password) < 99 THEN 1 END)"},
    ],
}


def planted(seed):
    pick = random.Random(seed)

    def secret():
        return MARK + "".join(pick.choices(string.ascii_letters, k=8)) + MARK

    kept = ["id", "first_name", "last_name", "birth_date", "city", "email"]
    usual, rows = [secret() for _ in range(3)], people(ROWS)[0].select(kept).to_pylist()
    for number, row in enumerate(rows):
        card = f"40000071{pick.randrange(10**7):07}"
        row |= {
            "id": str(number + 1),
            "password": secret(),
            "db_pass": pick.choice(usual),
            "refresh_token": secret() + secret(),
            "pin": str(73_915_000 + pick.randrange(900)),
            "dsn": f"postgresql://app:{pick.choice(usual)}@db/x",
            "settings": json.dumps({"keys": [{"password": secret()}]}),
            "note": f"see https://x.example/?token={secret()} today" if number % 3 else "nothing to add here",
            "card": card + luhn.calc_check_digit(card),
        }
    # Faults, so that findings and fixes have something to say of each column.
    for name in COLUMNS:
        rows[1][name] = rows[0][name]
        rows[2][name] += " "
        rows[4][name] = rows[4][name].upper()
        rows[5][name] = rows[5][name].replace("~", "~é", 1)
    return rows


def save(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def forms(result):
    names = [name for name in ("to_json", "to_html", "to_junit") if hasattr(result, name)]
    return str(result) + "".join(getattr(result, name)() for name in names)


def error_of(call, *arguments):
    with pytest.raises(AssayError) as raised:
        call(*arguments)
    return str(raised.value)


def of_commands(folder, source, rows):
    lists = {name: folder / f"{name}.csv" for name in ("cells", "bad_rows", "changes", "review")}
    (profile := assay.profile(source)).save(folder / "baseline.json")
    yield "profile", forms(profile)
    yield "suggest", assay.suggest(source)
    checked = assay.check(source, rules=folder / "rules.yaml", cells=lists["cells"], bad_rows=lists["bad_rows"])
    assert [each.value for each in checked.tables[0].metrics if each.name == "short"] == [ROWS]
    yield "check", forms(checked)
    yield "rules only", forms(assay.check(source, rules=folder / "rules.yaml", rules_only=True))
    yield "drift", forms(assay.check(save(folder / "later.csv", planted(2)), baseline=folder / "baseline.json"))
    yield "fix", forms(assay.fix(source, folder / "fixed.csv", changes=lists["changes"]))
    parents = save(folder / "refresh_tokens.csv", [{"refresh_token": row["refresh_token"]} for row in rows[6:]])
    yield "keys", forms(assay.keys(source, parents))
    yield "match", forms(assay.match(source, review=lists["review"], explain=[(1, 2)]))
    assert all("********" in lists[name].read_text(encoding="utf-8") for name in ("bad_rows", "review"))
    yield from ((name, path.read_text(encoding="utf-8")) for name, path in lists.items())


def of_jobs(folder, source):
    def run(*steps):
        (path := folder / "job.yaml").write_text(json.dumps({"steps": [read(source, name="in"), *steps]}))
        return assay.run(path)

    measuring = ["measure-text", "measure-numbers", "count-patterns", "count-values", "count-repeats", "count-scripts"]
    analysers = [{"use": use, "columns": COLUMNS} for use in measuring]
    grouped = {"use": "count-values", "columns": "city", "by": "db_pass"}
    yield "analysers", forms(run(*analysers, grouped, {"use": "profile"}, {"use": "check"}, {"use": "keys"}))
    expressions = {"a": "lower(password)", "b": "split_part(dsn, ':', 3)", "c": "pin + 1"}
    derived = [{"use": "sql", "expression": expression, "into": name} for name, expression in expressions.items()]
    analysers = [{"use": use, "columns": ["a", "b", "c"]} for use in measuring]
    yield "derived columns", forms(run(*derived, *analysers, {"use": "profile"}))
    synonyms = {"use": "synonyms", "column": "city", "with": "in", "with_columns": ["password", "db_pass"]}
    yield "synonyms", error_of(run, synonyms, {"use": "profile"})


def of_hubs(folder, source, rows):
    hub = LocalHub(folder / "home" / "hubs" / "people.sqlite")
    yield "hub's refusal", error_of(hub.load, pa.Table.from_pylist(rows[6:12]), "crm", "password")
    hub.load(source)
    found = [hub.entity("crm:1"), hub.search(id="1"), hub.ask(lookups.doubts, 0, 10)]
    assert "********" in str(found[0])
    yield "hub", str(found)


def of_ingestion(folder, rows):
    site = Site(SqliteFile(folder / "shop.sqlite"), str(folder / "lake"))
    site.sql(f"create table t ({', '.join(f'{name} text' for name in COLUMNS)})")
    site.sql(*(f"insert into t values {tuple(row[name] for name in COLUMNS)}" for row in rows[:8]))
    table = f"{{name: t, key: [{', '.join(COLUMNS)}]}}"
    yield "repeated keys", (failed := str(site.group(table).attempt()))
    assert "repeats" in failed
    site.sql("delete from t where rowid = 1")
    site.run()
    site.sql("delete from t where rowid = 2")
    yield "verify", str(ingestion.verify(site.copy))
    yield "gate", (failed := str(site.group(table, rules="rules: [{column: pin, max: 0}]").attempt()))
    assert "rows fail: (" in failed


def of_a_workspace(folder):
    service = Service(open_database(folder / "home"), Caller("local", "admin", is_local=True))
    service.add_source("files", str(folder / "files"))
    olga, table = remote(service), "logins.csv"
    olga.set_table_rules("files", table, "metrics: [{value: max(password)}]")
    job = add_job(olga, "Look", read(f"files/{table}", name="in"), {"use": "profile"})
    with working(service.database):
        for run in (runs := olga.analyse_tables("files", [table])):
            assert ended(olga, run).status == "succeeded"
            yield run.name, f"{olga.run_result(run.id)} {olga.run_report(run.id)} {log_of(olga, run)}"
        yield "rows", str(until(lambda: olga.view_rows(runs[0].id).result))
        yield "preview", str(until(lambda: olga.preview_job(olga.get_job(job).text, "in").result))
    service.database.close()
    yield "all that is stored", "".join(path.read_text("latin-1") for path in folder.glob("home/workspace.sqlite*"))


def test_no_output_for_people_shows_a_planted_secret(tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "rules.yaml").write_text(json.dumps(RULES))
    source = save(tmp_path / "files" / "logins.csv", rows := planted(1))
    outputs = [
        *of_commands(tmp_path, source, rows),
        *of_jobs(tmp_path, source),
        *of_hubs(tmp_path, source, rows),
        *of_ingestion(tmp_path, rows),
        *of_a_workspace(tmp_path),
    ]
    found = ((name, text, LEAK.search(text)) for name, text in outputs)
    assert {name: text[max(0, leak.start() - 80) : leak.end() + 40] for name, text, leak in found if leak} == {}


def test_they_are_shown_on_request(tmp_path):
    source, bad_rows = save(tmp_path / "logins.csv", rows := planted(1)), tmp_path / "bad.csv"
    (rules := tmp_path / "rules.yaml").write_text("rules: [{column: password, matches: x}]")
    assay.check(source, rules=rules, rules_only=True, bad_rows=bad_rows, show_sensitive=True)
    with bad_rows.open(newline="", encoding="utf-8-sig") as file:
        listed = [[row[name] for name in COLUMNS] for row in csv.DictReader(file)]
    assert listed == [[row[name] for name in COLUMNS] for row in rows]
    assert min(row["password"] for row in rows) in assay.profile(source, show_sensitive=True).to_json()


def test_a_profile_gives_only_counts_of_secrets():
    table = pa.table({"pin": [1234, 1234, 9999, None], "password": [None, "null", "Tr0ub4dor&3", "Tr0ub4dor&3"]})
    for column in assay.profile(table).to_dict()["tables"][0]["columns"]:
        told = {key for key, value in column.items() if value} - {"name", "type", "class", "personal", "masked"}
        assert told <= {"missing", "placeholders", "distinct", "unique", "values"}
        assert column["values"] == [{"value": "********", "count": 2}, {"value": "********", "count": 1}]
