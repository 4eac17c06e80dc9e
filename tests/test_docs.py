"""Run the manual: each page's `sh` and `python` blocks, in order, in a temporary directory."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md")), ROOT / "recipes/world/README.md"]
SETUP_COMMANDS = ("python3 -m venv", "sh scripts/test.sh")  # `.ci/run` covers these


def find_code_blocks(page):
    found = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(kind, code) for kind, code in found if not code.startswith(SETUP_COMMANDS)]


def get_page_name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_code_blocks(page)], ids=get_page_name
)
def test_snippets_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for kind, code in find_code_blocks(page):
        if kind == "python":
            exec(compile(code, get_page_name(page), "exec"), names)
        else:
            run = subprocess.run(["sh", "-ec", code], capture_output=True, text=True, timeout=300)
            assert run.returncode == 0, f"{code}\n{run.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_links_resolve(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = target.partition("#")
        path = page.parent / file if file else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, target
