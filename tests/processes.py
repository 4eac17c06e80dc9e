"""Run Python in a fresh process, for settings that Numba reads once, at import."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run_python(*arguments, **environment):
    """Return the standard output; fail with the standard error."""
    command = [sys.executable, *map(str, arguments)]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    result = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def get_numba_cache_directory(name):
    """Return a separate directory: Numba's cache key omits bounds checks and CPU overrides."""
    return ROOT / ".numba_cache" / name
