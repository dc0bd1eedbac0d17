"""The manual, held against the code.

A page's examples run in their order, in a folder with a copy of `examples/` and a new workspace. A block that starts
with `# NAME.yaml` is that file. A command must exit with 0, unless its comment says `exits with 1`.
"""

import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from commands import ROOT
from pydantic import TypeAdapter

from assay import reach
from assay.api.rules import load_rules
from assay.cli import iaadmin
from assay.cli.app import COMMANDS, app
from assay.cli.datacleaner import datacleaner
from assay.cli.mpxdata import mpxdata
from assay.compat.information_analyzer import markup
from assay.compat.information_analyzer.definitions import Definitions
from assay.compat.information_analyzer.table_list import read_table_list
from assay.compat.mpxdata.template import read_template
from assay.compat.spectrum.properties import read_job_properties
from assay.documents import parse_document, read_document
from assay.hub.model import Hit
from assay.ingest.group import group_in
from assay.jobs.definition import define
from assay.matching.model import load_model
from assay.workspace.model import AuditEntry

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)

PROGRAMS = {"assay": app, "datacleaner": datacleaner, "mpxdata": mpxdata}
OTHER_PROGRAMS = {"cp", "curl", "export", "install", "make", "pg_dump", "pip", "python", "sqlite3", "umask"}
# Their commands need a server, a database or files of the reader's own, and are only parsed.
NOT_RUN = {"hub.md", "information-analyzer.md", "ingest-commands.md", "mpxdata.md", "server.md", "spark.md"}
# On any page, so is a command that could reach past the scratch folder, or never end.
REACHES_OUT = re.compile(r"://|\$|\s[/~](?!dev/null)|--engine|^assay (serve|worker)")


def with_subcommands(name, command):
    yield pytest.param(name, command, id=name)
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from with_subcommands(f"{name} {word}", subcommand)


@pytest.mark.parametrize(
    ("name", "command"), [each for name in COMMANDS for each in with_subcommands(name, app.get_command(None, name))]
)
def test_every_command_and_option_is_in_the_manual(name, command):
    options = [max(each.opts, key=len) for each in command.params if each.opts[0].startswith("-")]
    assert command.help
    assert [word for word in [f"assay {name}", *options] if not re.search(rf"{word}\b", MANUAL)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], target


def examples(page):
    return re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_work(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "work" / "examples")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(reach, "current", reach.current)  # the command replaces it
    shell = Shell(is_live=page.name not in NOT_RUN)
    for language, text in examples(page):
        match language, page.name:
            case "sh", _:
                for line in text.replace("\\\n", "").splitlines():
                    shell.enter(line)
            case "console", _:
                printed = "".join(map(shell.enter, re.findall(r"(?m)^\$ (.*)", text)))
                assert without_times(printed) == without_times(re.sub(r"(?m)^\$ .*\n", "", text))
            case "python", _:
                assert not REACHES_OUT.search(text)
                exec(text, {"__name__": "example"})
            case "yaml", _:
                for document in text.split("---\n"):
                    load_yaml(document)
            case "json", "workspace.md" | "hub.md":
                model = AuditEntry if page.name == "workspace.md" else Hit
                TypeAdapter(list[model]).validate_python(json.loads(text), extra="forbid")
            case "toml", "jobs.md":
                assert tomllib.loads(text)["project"]["entry-points"]["assay.steps"]
            case "xml", "mpxdata.md":
                read_template(saved(text), {})
            case "xml", "information-analyzer.md":
                Definitions([]).merge(markup.parse(text), may_replace=False)
            case "text", "information-analyzer.md":
                assert read_table_list(text.encode(), page.name)
            case "properties", "spectrum.md":
                assert read_job_properties(saved(text)).overrides
            case _:
                assert not language, f"Nothing checks this {language}. Only output goes without a language."


class Shell:
    def __init__(self, *, is_live):
        self.is_live, self.env = is_live, {}

    def enter(self, line):
        """Returns what the command prints, if it is run."""
        program, *words = shlex.split(line, comments=True)
        words, output = (words[:-2], words[-1]) if ">" in words else (words, None)
        if program == "export":
            self.env.update(word.split("=", 1) for word in words)
        if program in OTHER_PROGRAMS:
            return ""
        parse(program, words)
        if not self.is_live or REACHES_OUT.search(line) or any(map(REACHES_OUT.search, self.env.values())):
            return ""
        done = CliRunner().invoke(PROGRAMS[program], words, env=self.env, catch_exceptions=False)
        assert done.exit_code == ("# exits with 1" in line), f"{line}\n{done.output}"
        if output:
            Path(output).write_text(done.stdout, encoding="utf-8")
        return "" if output else done.stdout


def parse(program, words):
    if program == "IAAdmin":
        iaadmin._command(iaadmin._parse(words))
        return
    command, rest = PROGRAMS[program], list(words)
    while isinstance(command, click.Group):
        command = command.get_command(None, rest.pop(0))
    command.make_context(program, rest)


def load_yaml(text):
    if not (named := re.match(r"# (\S+\.yaml)\n", text)):
        path = saved(text)
    elif (path := Path(named[1])).exists():
        assert path.read_text(encoding="utf-8") == text[named.end() :]
    else:
        assert "://" not in text.replace("sqlite:///", ""), "A file that commands may run names no host."
        saved(text, path)
    document = read_document(path)
    if "steps" in document.root:
        define(document, {})
    elif "fields" in document.root:
        load_model(path)
    elif "source" in document.root:
        group_in(document)
    elif "schedule" in document.root or "overdue" in document.root:
        rest = "name: g\nsource: s\ntables: [{name: t, expire: {column: at, after: 1 day}, export: {to: t.csv}}]\n"
        group_in(parse_document((text + rest).encode(), path))
    else:
        load_rules(path)


def saved(text, path=Path("example")):
    path.write_text(text, encoding="utf-8")
    return path


def without_times(text):
    return re.sub(r"\d\d/\d\d/\d{4} [\d:]{8}", "TIME", text)
