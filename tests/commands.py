"""Runs the installed command, as users do."""

import subprocess
import sys
from pathlib import Path

ASSAY = str(Path(sys.executable).with_name("assay"))
ROOT = Path(__file__).parent.parent


def assay(*arguments, status=0, stdin="", **options):
    done = subprocess.run([ASSAY, *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done
