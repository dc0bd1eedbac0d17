"""The default of --memory, and the files in which Linux tells a process's limits."""

import resource
import subprocess
import sys

import pytest

from assay import memory
from assay.engine import Engine

MB = 10**6
V2 = "30 24 0:26 {root} {at} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "42 38 0:38 {root} {at} rw,relatime - cgroup cgroup rw,memory"


@pytest.mark.parametrize(
    ("groups", "mount", "root", "files", "expected"),
    [
        ("0::/", V2, "/", {"memory.max": 512, "memory.high": "max"}, [512]),
        ("0::/a.slice/b", V2, "/", {"a.slice/b/memory.max": "max", "a.slice/memory.max": 700}, [700]),
        ("0::/a:b", V2, "/", {"a:b/memory.high": 300, "a:b/memory.max": 400, "other/memory.max": 1}, [300, 400]),
        ("5:cpu:/x\n4:memory:/a/b\n0::/", V1, "/", {"a/memory.limit_in_bytes": 9, "x/memory.limit_in_bytes": 1}, [9]),
        ("4:memory:/docker/f00", V1, "/docker/f00", {"memory.limit_in_bytes": 256}, [256]),
        ("4:memory:/elsewhere", V1, "/docker/f00", {"memory.limit_in_bytes": 256}, []),
    ],
    ids=["container", "parent", "high", "v1 parent", "v1 container", "another's group"],
)
def test_the_limits_of_a_group_and_its_parents_are_found(tmp_path, groups, mount, root, files, expected):
    (tmp_path / "cgroup").write_text(groups + "\n")
    line = mount.format(root=root, at=f"{tmp_path}/the\\040tree")
    (tmp_path / "mountinfo").write_text(f"22 1 8:1 / / rw - ext4 /dev/sda1 rw\n{line}\n")
    for name, limit in files.items():
        (file := tmp_path / "the tree" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{limit}\n")
    assert sorted(memory.cgroup_limits(tmp_path)) == expected


def test_a_system_without_control_groups_has_no_such_limits(tmp_path):
    assert list(memory.cgroup_limits(tmp_path)) == []


@pytest.mark.parametrize(
    ("machine", "group", "processes", "expected"),
    [
        (64_000, 2**43, 1, 4_000),
        (64_000, 2**43, 3, 4_000),
        (2_000, 2**43, 1, 800),
        (64_000, 1_000, 1, 300),
        (64_000, 6_000, 3, 800),
        (64_000, 300, 1, 200),
    ],
)
def test_the_default_follows_the_tightest_limit(monkeypatch, machine, group, processes, expected):
    monkeypatch.setattr(memory, "_installed", lambda: [machine * MB])
    monkeypatch.setattr(memory, "cgroup_limits", lambda: [group * MB])
    assert memory.default_memory(processes) == expected * MB


def test_an_engine_in_a_run_takes_what_the_worker_allots(monkeypatch):
    monkeypatch.setattr(memory, "allotted", 250 * MB)
    with Engine() as engine:
        assert engine.memory == 250 * MB


@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_each_process_has_its_ulimit_to_itself(kind):
    code = f"import resource; resource.setrlimit({kind}, (10**9, 10**9)); from assay import memory\n"
    code += "print(memory.default_memory(), memory.default_memory(2))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [str(300 * MB)] * 2
