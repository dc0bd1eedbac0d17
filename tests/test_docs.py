import re

import pytest
from commands import ROOT

from assay.cli.app import COMMANDS, app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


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
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
