#!/bin/sh
# Make .venv, install what the tests need, and run them. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
python3 -m venv .venv
# torch goes first and pinned, so that a build already at hand is used rather than the newest.
.venv/bin/pip install --quiet --no-compile torch==2.13.0 uv
extras=test,lint
if [ "${ELMAN_SPARK:-}" = 1 ]; then extras=$extras,spark; fi
.venv/bin/uv pip install --quiet --python .venv --editable ".[$extras]"
OMP_NUM_THREADS=1 exec .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
