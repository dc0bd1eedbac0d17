"""How much memory this process can have, and how much of it Assay uses when `--memory` is not given."""

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from assay.errors import AssayError

SMALLEST_MEMORY = 200 * 10**6
LARGEST_DEFAULT = 4 * 10**9
_LIBRARIES = 400 * 10**6
"""Python and its libraries take about this much, on top of `--memory`."""
_LIMIT_FILES = {"cgroup": ["memory.limit_in_bytes"], "cgroup2": ["memory.max", "memory.high"]}
"""These files hold a control group's limits. Past `memory.high` a process is slowed to a crawl, not killed."""

allotted: int | None = None
"""In a run's own process, this is the memory that its worker allows it."""


def parse_size(text: str) -> int:
    """Returns the bytes in a size such as `500MB` or `4GiB`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT])(I?)B?", text.strip().upper())
    if not match:
        raise AssayError(f"--memory takes a size such as 500MB or 4GB, not {text!r}.")
    number, prefix, is_binary = match.groups()
    base = 1024 if is_binary else 1000
    return int(float(number) * base ** ("KMGT".index(prefix) + 1))


def default_memory(processes: int = 1) -> int:
    """Returns the default of `--memory` for each of so many processes that work at once.

    It is half of what the libraries leave free, since rows that are being worked on come on top of it.
    """
    if allotted:
        return allotted
    limits = [shared // processes for shared in (*_installed(), *cgroup_limits())] + process_limits()
    halves = [(limit - _LIBRARIES) // 2 for limit in limits]
    return max(min([LARGEST_DEFAULT, *halves]), SMALLEST_MEMORY)


def process_limits() -> list[int]:
    """Returns the limits of `ulimit -v` and `ulimit -d`. They count reserved addresses, used or not."""
    if sys.platform == "win32":
        return []
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return [limit for limit in limits if limit != resource.RLIM_INFINITY]


def cgroup_limits(process: Path = Path("/proc/self")) -> Iterator[int]:
    """Yields the limits of the process's control groups and of all above them, which containers and systemd set."""
    try:
        groups = os.fsdecode((process / "cgroup").read_bytes()).splitlines()
        mounts = os.fsdecode((process / "mountinfo").read_bytes()).splitlines()
    except OSError:  # only Linux has them
        return
    own = {}
    for line in groups:
        _, controllers, group = line.split(":", 2)
        if not controllers:
            own["cgroup2"] = PurePosixPath(group)
        elif "memory" in controllers.split(","):
            own["cgroup"] = PurePosixPath(group)
    for mount in mounts:
        root, mount_point = map(_unescaped, mount.split(" ")[3:5])
        kind = mount.partition(" - ")[2].partition(" ")[0]
        if kind in own and own[kind].is_relative_to(root):  # a container has only its own part of the tree mounted
            below = own[kind].relative_to(root)
            for level, name in itertools.product([below, *below.parents], _LIMIT_FILES[kind]):
                with contextlib.suppress(OSError, ValueError):  # there is no such file, or it says "max"
                    yield int(Path(mount_point, level, name).read_bytes())


def _unescaped(field: str) -> str:
    """`mountinfo` writes spaces and backslashes in octal."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _installed() -> list[int]:
    """Returns the machine's memory as a list of one, or an empty list if the system does not tell."""
    return [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")] if hasattr(os, "sysconf") else []
