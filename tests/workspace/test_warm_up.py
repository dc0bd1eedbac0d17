import subprocess
import sys

SCRIPT = """
import os, sys
from assay.startup import tune_process
tune_process()
from assay.workspace.worker.child import warm_up
warm_up()
print(len(os.listdir("/proc/self/task")), "assay.ingest.runner" in sys.modules, "pyspark" in sys.modules)
"""


def test_the_launcher_has_one_thread_when_it_forks():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split() == ["1", "True", "False"]


def test_a_command_on_the_workspace_loads_no_reader():
    script = "import sys, assay.workspace.service; print({'pyarrow', 'pydantic', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
