"""Where hubs and their work directories lie in a workspace's home, and what they may be called."""

import re
from pathlib import Path

from assay.errors import AssayError, unknown_name
from assay.hub.model import AbsentError, ClashError

_HUBS = "hubs"
_SUFFIX = ".sqlite"
_LONGEST_NAME = 100


def check_name(name: str) -> None:
    """Raises if this cannot be a hub's name. The error does not quote it, since it may be a URL with a password."""
    if not re.fullmatch(r"\w([\w .@+()-]*[\w)])?", name) or len(name.encode()) > _LONGEST_NAME:
        raise AssayError(
            f"A hub's name, or Context Id, has at most {_LONGEST_NAME} letters and digits, with only spaces or "
            "any of . _ - @ + ( ) between them. It is not a path."
        )


def check_system(code: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,63}", code):
        raise AssayError("A system's code is one word of at most 64 letters, digits, dots and dashes, such as crm.")


def names_in(home: Path) -> list[str]:
    return sorted(path.name.removesuffix(_SUFFIX) for path in (home / _HUBS).glob(f"[!.]*{_SUFFIX}"))


def name_of(path: Path) -> str:
    return path.name.removesuffix(_SUFFIX)


def hub_file(home: Path, name: str, *, may_be_new: bool = False) -> Path:
    """Returns the path of a hub. A new hub's name may not differ from another's only in letter case."""
    check_name(name)
    names = names_in(home)
    if name not in names:
        if not may_be_new:
            hint = "" if names else " `assay hub load` makes one."
            raise AbsentError(f"{unknown_name('hub', name, names)}{hint}")
        for taken in names:
            if taken.casefold() == name.casefold():
                raise ClashError(f"There is already a hub {taken!r}. Write its name so, or choose another.")
    return home / _HUBS / f"{name}{_SUFFIX}"


def default_work(home: Path) -> Path:
    """Returns the folder that holds `mpxdata`'s work directory for each Context Id."""
    return home / "work"
