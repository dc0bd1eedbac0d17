"""How much memory this process can have, and how much of it Assay uses when `--memory` is not given."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from assay.errors import AssayError

SMALLEST_MEMORY = 200 * 10**6
LARGEST_DEFAULT = 4 * 10**9
_LIBRARIES = 400 * 10**6
"""What Python and its libraries take beside `--memory`."""
_LIMIT_FILES = {"cgroup": ["memory.limit_in_bytes"], "cgroup2": ["memory.max", "memory.high"]}
"""By the type of the file system. Past `memory.high` a process is not killed, but slowed to a crawl."""

allotted: int | None = None
"""In a run's own process, what its worker allows it."""


def parse_size(text: str) -> int:
    """Bytes in a size such as `500MB` or `4GiB`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT])(I?)B?", text.strip().upper())
    if not match:
        raise AssayError(f"--memory takes a size such as 500MB or 4GB, not {text!r}.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** ("KMGT".index(match[2]) + 1))


def default_memory(processes: int = 1) -> int:
    """The default of `--memory` for each of so many processes that work at once.

    It is half of what the libraries leave free, since rows that are being worked on come on top of it.
    """
    if allotted:
        return allotted
    limits = [shared // processes for shared in (*_installed(), *cgroup_limits())] + process_limits()
    return max(min([LARGEST_DEFAULT, *((limit - _LIBRARIES) // 2 for limit in limits)]), SMALLEST_MEMORY)


def process_limits() -> list[int]:
    """Those of `ulimit -v` and `ulimit -d`, which count the addresses that a process reserves, used or not."""
    if sys.platform == "win32":
        return []
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return [limit for limit in limits if limit != resource.RLIM_INFINITY]


def cgroup_limits(process: Path = Path("/proc/self")) -> Iterator[int]:
    """The limits of the process's control groups, and of every group above them. Containers and systemd set these."""
    try:
        groups, mounts = (os.fsdecode((process / name).read_bytes()).splitlines() for name in ("cgroup", "mountinfo"))
    except OSError:  # only Linux has them
        return
    own = {}
    for _, controllers, group in (line.split(":", 2) for line in groups):
        if not controllers or "memory" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(group)
    for mount in mounts:
        root, mount_point = map(_unescaped, mount.split(" ")[3:5])
        kind = mount.partition(" - ")[2].partition(" ")[0]
        if kind in own and own[kind].is_relative_to(root):  # a container has only its own part of the tree mounted
            below = own[kind].relative_to(root)
            for file in (
                Path(mount_point, level, name) for level in (below, *below.parents) for name in _LIMIT_FILES[kind]
            ):
                with contextlib.suppress(OSError, ValueError):  # there is no such file, or it says "max"
                    yield int(file.read_bytes())


def _unescaped(field: str) -> str:
    """`mountinfo` writes spaces and backslashes in octal."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _installed() -> list[int]:
    """The machine's memory, if the system tells."""
    return [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")] if hasattr(os, "sysconf") else []
