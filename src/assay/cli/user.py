"""`assay user`."""

from typing import Any

import click

from assay.cli import options
from assay.cli.stored import every, read_secret, show_done, show_list, telling_of_schedules, workspace
from assay.errors import AssayError

_ROLE = click.Choice(["admin", "operator", "viewer"])
_from_stdin = click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")


@click.group()
def user() -> None:
    """Manage who may use the server."""


@user.command()
@click.argument("name")
@click.option("--role", type=_ROLE, required=True, help="Viewers read, operators also run, admins do everything.")
@_from_stdin
@options.as_json
def add(name: str, role: Any, password_stdin: bool, as_json: bool) -> None:
    """Add a user. Asks for the password."""
    password = read_secret("Password", from_stdin=password_stdin)
    show_done(workspace().add_user(name, role, password), f"Added the {role} {name}.", as_json=as_json)


@user.command("set")
@click.argument("name")
@click.option("--role", type=_ROLE, help="The new role.")
@click.option("--ask-password", is_flag=True, help="Ask for a new password.")
@_from_stdin
@options.as_json
def set_(name: str, role: Any, ask_password: bool, password_stdin: bool, as_json: bool) -> None:
    """Change a user's role or password."""
    if not (role or ask_password or password_stdin):
        raise AssayError("Say what to change: --role, --ask-password or --password-stdin.")
    password = read_secret("New password", from_stdin=password_stdin) if ask_password or password_stdin else None
    show_done(workspace().set_user(name, role, password), f"Changed {name}.", as_json=as_json)


@user.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a user, with their tokens. Their schedules stop."""
    with telling_of_schedules() as place:
        place.remove_user(name)
    print(f"Removed the user {name}.")


@user.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the users."""
    empty = "There are no users. Add one with `assay user add NAME --role admin`."
    show_list(every(workspace().list_users, "name"), "name role created", empty, as_json=as_json)
