"""`assay token`."""

import sys

import click

from assay.cli import options
from assay.cli.stored import every, show_done, show_list, workspace


@click.group()
def token() -> None:
    """Manage the tokens with which scripts sign in."""


@token.command()
@click.argument("label")
@click.option("--user", metavar="NAME", help="Whose it is. Default: yours.")
@options.as_json
def add(label: str, user: str | None, as_json: bool) -> None:
    """Make a token, and print it this once."""
    made = workspace().add_token(label, user)
    print(f"Token {made.id} acts as {made.user}. Put it in ASSAY_TOKEN: it is not shown again.", file=sys.stderr)
    show_done(made, str(made.secret), as_json=as_json)


@token.command()
@click.argument("id", type=int)
def revoke(id: int) -> None:
    """Revoke a token at once."""
    workspace().revoke_token(id)
    print(f"Revoked token {id}.")


@token.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List your tokens; for an admin, everyone's."""
    empty = "There are no tokens. Make one with `assay token add LABEL`."
    show_list(every(workspace().list_tokens, "id"), "id user label created", empty, as_json=as_json)
