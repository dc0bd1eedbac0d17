import json

import click
import pytest
from click.testing import CliRunner
from commands import assay

import assay as library
from assay.cli.app import app


def single_options(command=app, words=()):
    context = click.Context(command)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from single_options(command.get_command(context, name), (*words, name))
    for option in command.params if words else ():
        if isinstance(option, click.Option) and not option.multiple and (option.secondary_opts or not option.is_flag):
            yield words, option


def test_every_option_that_does_not_add_up_is_refused_when_given_twice(monkeypatch):
    monkeypatch.setattr("assay.reach.current", None)  # so that it is put back
    options = list(single_options())
    assert len(options) > 100
    for words, option in options:
        once = [option.opts[0]] if option.is_flag else [option.opts[0], "1"]
        with pytest.raises(library.AssayError, match=option.opts[-1]):
            CliRunner().invoke(app, [*words, *once, *once], catch_exceptions=False)


def test_a_flag_that_is_given_twice_loses_nothing():
    assay("components", "--json", "--json")


def test_opposite_flags_are_refused_together():
    assert "--month-first" in assay("profile", "t.csv", "--day-first", "--month-first", status=2).stderr


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "t.csv").write_text("id,x\n1,a\n1,b\n")
    (tmp_path / "a.yaml").write_text("rules: [{name: one id, unique: id}]")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "known.csv").write_text("x\na\nb\n")
    (tmp_path / "other" / "b.yaml").write_text("rules: [{column: x, references: {source: known.csv, column: x}}]")
    return tmp_path


def test_all_rules_files_and_all_outputs_count(folder):
    rules = ["--rules", "a.yaml", "--rules", "other/b.yaml", "--rules", "./a.yaml"]
    assay("check", "t.csv", *rules, "-o", "x.xml", "--output", "x.json", cwd=folder, status=1)
    result = json.loads((folder / "x.json").read_text())
    assert [rule["passed"] for rule in result["tables"][0]["rules"]] == [False, True]
    assert "one id" in (folder / "x.xml").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rules: [{name: one id, required: id}]", "second.yaml.*already taken, in a.yaml"),
        ("rules:\n- required: idd", "second.yaml, line 2"),
        ("dismiss: [{column: idd}]", "second.yaml, line 1"),
    ],
)
def test_a_mistake_is_blamed_on_the_file_that_holds_it(folder, text, message):
    (folder / "second.yaml").write_text(text)
    with pytest.raises(library.AssayError, match=message):
        library.check(folder / "t.csv", rules=[folder / "a.yaml", folder / "second.yaml"])


def test_no_report_is_written_if_one_cannot_be(folder):
    with pytest.raises(library.AssayError, match="no folder"):
        library.profile(folder / "t.csv").save(folder / "p.json", folder / "gone" / "p.html")
    assert not (folder / "p.json").exists()


def test_a_fix_writes_each_output(folder):
    library.fix(folder / "t.csv", [folder / "out.csv", folder / "out.json"])
    assert (folder / "out.csv").read_text() == "id,x\n1,a\n1,b\n"
    assert [row["x"] for row in json.loads((folder / "out.json").read_text())] == ["a", "b"]
