"""The workspace that a command acts on."""

import getpass
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from assay.workspace.declarations import LARGEST_PAGE
from assay.workspace.interface import Workspace
from assay.workspace.model import Caller

Item = TypeVar("Item")


def is_remote() -> bool:
    return bool(os.environ.get("ASSAY_URL"))


def connect() -> Workspace:
    """Connects to the server at `ASSAY_URL`, or else opens this machine's workspace.

    A local caller is an admin, since they could change the workspace's files anyway.
    """
    if is_remote():
        from assay.workspace.client import Client

        return Client.from_environment()
    from assay.workspace.service import Service
    from assay.workspace.upgrades import open_database

    return Service(open_database(), Caller(_own_name(), "admin", is_local=True))


def every(listing: Callable[..., list[Item]], key: str, cursor: str = "after", **arguments: Any) -> Iterator[Item]:
    """Follows a list through all its pages. `key` is the field that it is sorted by."""
    while True:
        items = listing(limit=LARGEST_PAGE, **arguments)
        yield from items
        if len(items) < LARGEST_PAGE:
            return
        arguments[cursor] = getattr(items[-1], key)


def _own_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run under a number that has no name
        return "local"
