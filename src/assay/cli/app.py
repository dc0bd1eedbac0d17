"""The `assay` command."""

import importlib
from collections import Counter

import click

from assay import reach
from assay.errors import AssayError, unknown_name
from assay.workspace.registered import RegisteredNames

COMMANDS = (
    "profile",
    "check",
    "suggest",
    "fix",
    "run",
    "components",
    "keys",
    "diff",
    "match",
    "convert",
    "ingest",
    "hub",
    "source",
    "table",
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

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, own_args = super().resolve_command(ctx, args)
        if command:
            _refuse_repeated_options(command, ctx, own_args)
        return name, command, own_args


def _refuse_repeated_options(command: click.Command, parent: click.Context, args: list[str]) -> None:
    """click keeps the last of an option's values, and would drop the others without a word."""
    context = click.Context(command, parent, resilient_parsing=True)  # other mistakes are reported by the command
    _, rest, given = command.make_parser(context).parse_args(list(args))
    for option, times in Counter(given).items():
        if times > 1 and option.secondary_opts:
            raise AssayError(f"Give only one of {option.opts[0]} and {option.secondary_opts[0]}, once.")
        if times > 1 and not option.multiple and not getattr(option, "is_flag", False):
            raise AssayError(f"{option.opts[-1]} is given {times} times. Give it once.")
    if isinstance(command, click.Group) and rest and (subcommand := command.get_command(context, rest[0])):
        _refuse_repeated_options(subcommand, context, rest[1:])


@click.group("assay", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="assay-dq", message="assay %(version)s")
def app() -> None:
    """Learn what is in a file or a database, and which of its cells are wrong."""
    reach.current = RegisteredNames()
