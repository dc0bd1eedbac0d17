"""Runs the command: as users do, or within this process, which saves its start."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

from click.testing import CliRunner
from running import SharedLauncher

from assay import reach
from assay.cli.app import app
from assay.errors import AssayError

ASSAY = str(Path(sys.executable).with_name("assay"))
ROOT = Path(__file__).parent.parent


def assay(*arguments, status=0, stdin="", **options):
    done = subprocess.run([ASSAY, *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def assay_here(*arguments, status=0, stdin="", env=None, cwd="."):
    """For tests in which the process plays no part. Runs still have processes of their own."""
    with (
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, env or {}, clear=bool(env)),
        mock.patch.object(reach, "current", reach.current),  # The command replaces it.
        mock.patch("assay.workspace.worker.launcher.Launcher", SharedLauncher.of),
        mock.patch("assay.workspace.worker.worker.Launcher", SharedLauncher.of),
    ):
        result = CliRunner().invoke(app, list(map(str, arguments)), stdin)
    done = subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)
    if isinstance(result.exception, AssayError):
        done.returncode, done.stderr = 2, f"{done.stderr}assay: {result.exception}\n"
    elif result.exception and not isinstance(result.exception, SystemExit):
        raise result.exception
    assert done.returncode == status, done.stdout + done.stderr
    return done
