import contextlib
import dataclasses
import hmac
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from running import ended, log_of, remote, until, working

import assay
from assay.errors import AssayError
from assay.jobs.definition import define
from assay.workspace.documents import parsed
from assay.workspace.jobs import keys as job_keys
from assay.workspace.jobs.documents import document_of
from assay.workspace.jobs.model import JobOrder
from assay.workspace.model import Caller
from assay.workspace.service import Service
from assay.workspace.store import schema
from assay.workspace.store.database import clock
from assay.workspace.store.schema.access import audit as audit_log
from assay.workspace.store.schema.runs import jobs
from assay.workspace.store.schema.runs import runs as run_table
from assay.workspace.upgrades import open_database

KEY, OTHER_KEY = "Zq9-first: key #1 é", "Zq9-the-second-key"
SECRET, OTHER_SECRET = "a" * 32, "b" * 32
JOB = f"""\
name: Hash  # né
options: {{salt: '{KEY}', out: out}}
steps:
  - {{use: read, source: files/in.csv}}
  - {{name: Direct, use: mask, columns: a, method: hash, key: '{KEY}'}}  # this comment stays
  - {{use: mask, columns: b, method: hash, key: '${{salt}}'}}
  - {{use: write, to: 'files/${{out}}.csv'}}
"""


def hashes(*keys):
    return "a,b\n" + ",".join(hmac.digest(key.encode(), b"x1", "sha256").hex()[:32] for key in keys) + "\n"


def all_that_is_stored(database):
    with database.read() as connection:
        rows = [connection.execute(table.select()).all() for table in schema.metadata.tables.values()]
    return str(rows) + "".join(path.read_text("latin-1") for path in database.home.glob("workspace.sqlite*"))


@pytest.fixture
def olga(service, files):
    (files / "in.csv").write_text("a,b\nx1,x1\n")
    return remote(service)


@pytest.mark.parametrize("home", ["sqlite"], indirect=True)  # the upgrade's test runs sealed jobs on both
def test_keys_are_sealed_and_the_job_runs_and_can_be_edited(olga, files):
    with pytest.raises(AssayError, match="line 5: The key needs at least 16"):
        olga.add_job(JOB.replace(KEY, "twelve chars"))
    shown = olga.add_job(JOB).text
    assert [line[:20] for line in shown.splitlines()[2:]] == [line[:20] for line in JOB.splitlines()[2:]]
    assert "# this comment stays" in shown
    olga.add_job(JOB)
    assert len(olga.list_audit("job:Hash")) == 1

    olga.save_job(shown.replace("name: Hash", "name: Copy").replace("out: out", "out: copy"), "Hash")
    runs = [
        olga.submit_job("Hash"),
        olga.submit_job("Copy"),
        olga.submit_job("Hash", {"salt": OTHER_KEY, "out": "set"}, {"Direct": {"key": OTHER_KEY + "2"}}),
    ]
    with working(olga.database):
        assert [ended(olga, run).error for run in runs] == [None] * 3
        olga.preview_job(JOB, "Direct")
        assert "Zq9" not in all_that_is_stored(olga.database)
        preview = until(lambda: olga.preview_job(JOB, "Direct").result)
    assert preview["rows"] == [[hashes(KEY)[4:-1], "x1"]]
    assert (files / "out.csv").read_text() == (files / "copy.csv").read_text() == hashes(KEY, KEY)
    assert (files / "set.csv").read_text() == hashes(OTHER_KEY + "2", OTHER_KEY)

    olga.add_job(JOB.replace(KEY, OTHER_KEY))
    assert dataclasses.asdict(olga.list_audit("job:Hash")[-1])["changes"] == {
        "keys": {"old": "(hidden)", "new": "(hidden)"}
    }
    olga.remove_job("Hash")
    assert "sealed(" not in str(olga.list_audit())
    assert "Zq9" not in all_that_is_stored(olga.database) + log_of(olga, runs[2])


def store_as_release_0003_did(database):
    work = dataclasses.asdict(JobOrder(JOB, "job.yaml", {}, {"salt": OTHER_KEY, "out": "queued"}, {})) | {"job": "Hash"}
    with database.transaction() as connection:
        now, options = clock(connection), {"salt": KEY, "out": "out"}
        job = {"name": "Hash", "text": JOB, "file_name": "job.yaml", "files": {}, "options": options, "updated": now}
        connection.execute(jobs.insert(), job)
        changes = {"text": {"old": JOB.replace(KEY, OTHER_KEY), "new": JOB}}
        entry = {"time": now, "user": "olga", "action": "set", "entity": "job:Hash", "changes": changes}
        connection.execute(audit_log.insert(), entry)
        run = {"name": "Hash", "kind": "job", "user": "olga", "submitted": now}
        connection.execute(run_table.insert(), {**run, "request": {"work": work, "is_confined": True}})
        connection.execute(schema.access.pending_upgrades.insert().values(name="seal_keys"))
    database.close()


def test_an_upgrade_seals_the_keys_that_were_stored_bare(olga, files, database, monkeypatch):
    store_as_release_0003_did(database)
    if not database.is_sqlite:
        monkeypatch.setenv("ASSAY_SECRET_KEY", SECRET)
    upgraded = Service(open_database(), Caller("olga", "operator"))
    assert "Zq9" not in all_that_is_stored(upgraded.database)
    assert upgraded.list_audit("job:Hash")[0].changes["text"].new == JOB.replace(f"'{KEY}'", "(hidden)")
    runs = [*upgraded.list_runs(), upgraded.submit_job("Hash")]
    with working(upgraded.database):
        assert [ended(upgraded, run).error for run in runs] == [None] * 2
    upgraded.database.close()
    assert (files / "out.csv").read_text() == hashes(KEY, KEY)
    assert (files / "queued.csv").read_text() == hashes(KEY, OTHER_KEY)


def test_an_upgrade_waits_for_the_secret_of_the_workspace(service, database, monkeypatch, caplog):
    def job_when_opened_with(secret):
        monkeypatch.setenv("ASSAY_SECRET_KEY", secret)
        caplog.clear()
        with contextlib.closing(open_database()) as opened:
            text = Service(opened, service.caller).get_job("Hash").text
        assert ("still stored unencrypted" in caplog.text) == (text == JOB)
        return text

    store_as_release_0003_did(database)
    assert job_when_opened_with("too short") == JOB
    if not database.is_sqlite:  # a key file would be this machine's alone
        assert job_when_opened_with("") == JOB
    monkeypatch.setenv("ASSAY_SECRET_KEY", SECRET)
    service.add_source("shop", "postgresql://ann:pw@localhost/shop")
    assert job_when_opened_with("") == job_when_opened_with(OTHER_SECRET) == JOB
    service.add_job(JOB.replace("name: Hash", "name: Sealed with the other secret"))

    stored = JobOrder(job_when_opened_with(SECRET), "job.yaml", {}, {}, {})
    assert "Zq9" not in all_that_is_stored(database)
    assert job_keys.opened(database.home, stored).overrides["Direct"] == {"key": KEY}


@pytest.mark.parametrize(
    ("written", "key"),
    [
        ("key: Zq9-plain-key-0123456", "Zq9-plain-key-0123456"),
        ("key: 12345678901234567890 # digits", "12345678901234567890"),
        ('key: "Zq9 \\t $${x} 0123456789"', "Zq9 \t ${x} 0123456789"),
        ("key: |\n    Zq9 first line\n    and a second\n", "Zq9 first line\nand a second\n"),
        ("key: >-\n    Zq9 first line\n    and a second", "Zq9 first line and a second"),
        ("key:\n    Zq9 on the next\n    two lines", "Zq9 on the next two lines"),
        ("key: *anchored", "Zq9-anchored-${key}"),
        ("<<: {key: Zq9-merged-0123456789}", "Zq9-merged-0123456789"),
        ("key: Zq9-${salt}-Zq9", "Zq9-Zq9-salt-${x}-Zq9"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_way_to_write_a_key_is_sealed(written, key, line_end, tmp_path):
    anchor = "description: &anchored Zq9-anchored-$${key}\n" * ("*" in written)
    option = "options: {salt: 'Zq9-salt-${x}'}\n" * ("salt" in written)
    text = f"\ufeff{anchor}{option}steps:\n- use: mask  # 😀\n  {written}\n  columns: a\n- {{use: sort, by: key}}"
    stored = job_keys.sealed(tmp_path, JobOrder(text.replace("\n", line_end), "job.yaml", {}, {}, {}))
    assert "Zq9" not in stored.text
    assert "1234567890" not in stored.text
    assert yaml.safe_load(stored.text)["steps"][1] == {"use": "sort", "by": "key"}
    document = document_of(job_keys.opened(tmp_path, stored))
    del document.root["steps"][1]
    assert define(document, {}).steps[0].key == key


@given(key=st.text(min_size=1).filter(lambda text: "$" not in text))
def test_any_key_comes_back(key, tmp_path_factory):
    home, text = tmp_path_factory.getbasetemp(), yaml.safe_dump({"steps": [{"use": "mask", "key": key}]})
    stored = job_keys.sealed(home, JobOrder(text, "job.yaml", {}, {}, {}))
    assert job_keys.opened(home, stored).overrides == {"mask": {"key": key}}


def test_a_sealed_key_is_opened_only_for_a_mask_step(tmp_path):
    text = "steps: [{use: mask, key: &k Zq9-0123456789abcdef}, {use: constant, into: c, value: *k}]"
    stored = job_keys.sealed(tmp_path, JobOrder(text, "job.yaml", {}, {}, {}))
    assert "Zq9" not in json.dumps(document_of(job_keys.opened(tmp_path, stored)).root["steps"][1])
    assert "Zq9" not in str(job_keys.opened(tmp_path, dataclasses.replace(stored, overrides={"mask": {"use": "sql"}})))


def test_a_sealed_key_is_never_taken_for_the_key_itself(tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "in.csv").write_text("a,b\nx1,x1\n")
    (tmp_path / "job.yaml").write_text(text := job_keys.sealed_text(tmp_path, JOB))
    with pytest.raises(AssayError, match="This key is sealed"):
        assay.run(tmp_path / "job.yaml")
    with pytest.raises(AssayError, match="another workspace"):
        job_keys.sealed_text(tmp_path / "files", text)


@pytest.mark.parametrize("source", ["s3://lake/in.csv?X-Amz-Signature=0123456789abcdef", "https://h/in.csv?token=${t}"])
def test_a_job_that_reads_a_url_with_a_token_is_not_stored(source):
    with pytest.raises(AssayError, match="nor a URL with a token"):
        parsed(f"options: {{t: a1b2c3d4e5}}\nsteps: [{{use: read, source: '{source}'}}]", "job.yaml")


def test_a_folder_that_is_named_like_a_token_is_stored():
    assert parsed("steps: [{use: read, source: 's3://lake/token=abc123/in.csv'}]", "job.yaml").root["steps"]
