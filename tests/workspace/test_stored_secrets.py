"""Results that were stored with less masking than today's. `show_sensitive` makes such results."""

import dataclasses
import datetime
import json

import pyarrow as pa
import pytest

import assay
from assay.workspace.access.viewers import shown_to_viewer
from assay.workspace.runs.kinds import request_class
from assay.workspace.runs.model import LogLine, Run
from assay.workspace.tables.model import TimelineEntry, Verdict

TOKENS = [f"Zq{n:03}Xw9PLANTEDk{n}" for n in range(40)]
TABLE = pa.table(
    {
        "id": range(40),
        "SessionToken": TOKENS,
        "link": [f"postgresql://app:{token}@db/shop{' ' * (n == 3)}" for n, token in enumerate(TOKENS)],
        "town": ["Leeds", "York"] * 20,
    }
)


@pytest.mark.parametrize("kind", ["profile", "check"])
def test_a_viewer_gets_no_secret_of_an_old_result(tmp_path, kind):
    (rules := tmp_path / "r.yaml").write_text("metrics: [{value: max(SessionToken)}, {value: max(town)}]")
    options = {"rules": rules} if kind == "check" else {}
    stored = getattr(assay, kind)(TABLE, show_sensitive=True, **options).to_dict()
    assert "PLANTED" in json.dumps(stored)
    shown = shown_to_viewer(stored)
    for text in (json.dumps(shown), request_class(kind, "").report(kind, shown)):
        assert "PLANTED" not in text
        assert "York" in text


@pytest.mark.parametrize("written", ["key:PLANTED0123456789", "key: *PLANTED0123456789", "key: abc,PLANTED0123456789"])
def test_a_slip_in_writing_a_hash_key_does_not_print_it(tmp_path, written):
    (tmp_path / "t.csv").write_text("id\n1\n")
    steps = f"[{{use: read, source: t.csv}}, {{use: mask, columns: id, method: hash, {written}}}]"
    (job := tmp_path / "job.yaml").write_text(f"steps: {steps}")
    with pytest.raises(assay.AssayError, match="line 1") as refusal:
        assay.run(job)
    assert "PLANTED" not in str(refusal.value)


def test_a_viewer_gets_no_secret_of_an_old_error_or_log():
    message = "1 key repeats: password = 'PLANTED9cef6ef'"
    run = Run(**{**dict.fromkeys(field.name for field in dataclasses.fields(Run)), "error": message})
    shown_run, shown_line = shown_to_viewer([run, LogLine(1, datetime.datetime.now(), message)])
    assert shown_run.error == shown_line.text == "1 key repeats: password = '********'"


def test_a_viewer_gets_no_secret_of_old_drift_in_a_timeline():
    columns = {"SessionToken": TOKENS[:3], "town": ["York"]}
    drift = [{"column": name, "message": "New values", "values": values} for name, values in columns.items()]
    entry = TimelineEntry(1, datetime.datetime.now(), 40, False, 99, None, Verdict(0, 0, [], drift))
    (shown,) = shown_to_viewer([entry])
    assert [each["values"] for each in shown.verdict.drift] == [[], ["York"]]
