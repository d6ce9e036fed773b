"""The documents are run, and checked against the package and each other."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import matplotlib
import matplotlib.pyplot as plt
import pytest

import ftjax as ft

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW = {"README", "electric", "gallery", "gradients"}

FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"""\]\(<?([^)\s>]+)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]+)""", re.MULTILINE)


def python_blocks(page):
    """Each block, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(3)) + re.sub(f"(?m)^{block[1]}", "", block[3])
        for block in FENCE.finditer(text)
        if block[2] == "python"
    ]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ +(.+?) *$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    target = (page.parent / unquote(link.path)).resolve() if link.path else page
    if not (target.exists() and target.is_relative_to(ROOT.resolve())):
        return False
    return not link.fragment or target.suffix != ".md" or unquote(link.fragment) in anchors(target)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem in SLOW))
        for page in filter(python_blocks, PAGES)
    ],
)
def test_python_blocks_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    namespace = {"__name__": "__main__"}
    try:
        for block in python_blocks(page):
            exec(compile(block, str(page), "exec"), namespace)
    finally:
        plt.close("all")


def test_every_public_name_is_in_the_reference():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in ft.__all__ if not re.search(rf"(`|\bft\.){name}\b", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    links = [urlsplit("".join(groups)) for groups in LINK.findall(text)]
    assert [link.geturl() for link in links if not (link.scheme or resolves(page, link))] == []


@pytest.mark.slow
def test_the_example_of_worker_processes_runs(tmp_path):
    blocks = FENCE.finditer((ROOT / "docs" / "batches.md").read_text(encoding="utf-8"))
    (script := tmp_path / "costs.py").write_text(next(b[3] for b in blocks if "Pool" in b[3]))
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert json.loads(run.stdout) == pytest.approx([4.8, 4.8], abs=0.1)
