"""The `assay` command."""

import importlib

import click

from assay import reach
from assay.errors import unknown_name
from assay.workspace.registered import RegisteredNames

COMMANDS = (
    "profile",
    "check",
    "suggest",
    "fix",
    "run",
    "components",
    "keys",
    "match",
    "convert",
    "ingest",
    "hub",
    "source",
    "project",
    "job",
    "runs",
    "schedule",
    "user",
    "token",
    "audit",
    "serve",
    "worker",
    "dataflow",
)


class _Commands(click.Group):
    """Each command lives in the module of its name, which is imported only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise unknown_name("command", cmd_name, COMMANDS)
        command: click.Command = getattr(importlib.import_module(f"assay.cli.{cmd_name}"), cmd_name)
        return command


@click.group("assay", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="assay-dq", message="assay %(version)s")
def app() -> None:
    """Learn what is in a file or a database, and which of its cells are wrong."""
    reach.current = RegisteredNames()
