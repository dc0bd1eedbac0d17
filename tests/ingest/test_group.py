"""The group file."""

from datetime import timedelta
from pathlib import Path

import pytest

from assay.documents import parse_document
from assay.errors import AssayError
from assay.ingest.group import group_in


def group(text):
    return group_in(parse_document(f"name: sales\nsource: shop\n{text}".encode(), Path("g.yaml")))


def test_short_forms():
    tables = (
        "[a, {name: b, mode: append, watermark: n, overlap: 50}, {name: c, mode: append, watermark: t, overlap: 2h}]"
    )
    found = group(f"tables: {tables}\nschedule: '@daily'\noverdue: 1.5 days\nnotify: a@example.org")
    assert [(each.mode, each.overlap) for each in found.tables] == [
        *[("full", None), ("append", 50), ("append", timedelta(hours=2))]
    ]
    assert found.schedule.lines() == {"ingest": "@daily"}
    assert (found.overdue, found.notify) == (timedelta(hours=36), ["a@example.org"])


@pytest.mark.parametrize(
    ("name", "folder"), [("../x", "-.-x"), ("_assay", "-assay"), ("a b/c", "a-b-c"), ("s.t", "s.t")]
)
def test_a_table_stays_inside_the_target(name, folder):
    assert group(f"tables: ['{name}']").tables[0].folder == folder


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tables: [{name: a, mode: watermark, key: id}]", "line 3, in 'a': Mode watermark needs a `watermark`"),
        ("tables: [{name: a, mode: log}]", "needs a `key`"),
        ("tables: [{name: a, key: id, watermark: t}]", "Mode full takes no `watermark`"),
        ("tables: [{name: a, history: true}]", "`history` needs a `key`"),
        ("tables: [{name: a, watermak: t}]", "Did you mean 'watermark'"),
        ("tables: [{name: a, key: id, history: true}, A_history]", "would both be stored as"),
        ("tables: [{name: a, expire: {column: t, after: 3}}]", "'3' is no age"),
        ("tables: [a]\ntarget: gs://bucket", "takes a folder, or s3://"),
        ("tables: [a]\nschedule: {export: '@daily'}", "no table does"),
        ("tables: [{name: a, export: {to: 'mysql://u:hush@h/d', table: t}}]", "holds no password"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(AssayError) as error:
        group(text)
    assert message in str(error.value)
    assert "hush" not in str(error.value)
