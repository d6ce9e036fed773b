"""The documents are run, and checked against the package and each other."""

import collections
import inspect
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

FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"""\]\(<?([^)\s>]+)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]+)""", re.MULTILINE)
FIGURE = re.compile(r"True|False|-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?")
OUTPUT = re.compile(r"\n\n```text\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def python_blocks(page):
    """Each block's code, padded to keep the page's line numbers, and any output shown under it."""
    text = page.read_text(encoding="utf-8")
    blocks = []
    for block in FENCE.finditer(text):
        if block[2] == "python":
            padding = "\n" * text.count("\n", 0, block.start(3))
            output = OUTPUT.match(text, block.end())
            code = padding + re.sub(f"(?m)^{block[1]}", "", block[3])
            blocks.append((code, output[1] if output else ""))
    return blocks


def same_figure(shown, printed):
    """To a unit or so in the last digit shown. One digit may be a count, so it must round right."""
    if shown.isalpha() or printed.isalpha():
        return shown == printed
    units = 0.5 if len(shown) == 1 else 1.5
    error = float(shown.replace(",", "")) - float(printed.replace(",", ""))
    return abs(error) <= units * 10.0 ** -len(shown.partition(".")[2])


def same_figures(shown, printed):
    shown, printed = FIGURE.findall(shown), FIGURE.findall(printed)
    return len(shown) == len(printed) and all(map(same_figure, shown, printed))


def same_line(shown, printed):
    same_words = FIGURE.sub("", shown).split() == FIGURE.sub("", printed).split()
    return same_words and same_figures(shown, printed)


def run_block(code, output, page, namespace):
    """Run it. Return each comment or line of `output` that is wrong, with what was printed."""
    printed = collections.defaultdict(str)

    def record(*values):
        printed[inspect.currentframe().f_back.f_lineno] += " ".join(map(str, values)) + "\n"

    namespace["print"] = record
    exec(compile(code, str(page), "exec"), namespace)
    wrong = []
    for number, text in printed.items():
        comment = code.splitlines()[number - 1].partition("  # ")[2]
        if FIGURE.search(comment) and not same_figures(comment, text):
            wrong.append((comment, text))
    whole = "".join(printed.values())
    for line in output.splitlines():
        if line != "..." and not any(same_line(line, real) for real in whole.splitlines()):
            wrong.append((line, whole))
    return wrong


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
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem != "tutorial"))
        for page in filter(python_blocks, PAGES)
    ],
)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    namespace = {"__name__": "__main__"}
    wrong = []
    try:
        for code, output in python_blocks(page):
            wrong += run_block(code, output, page, namespace)
    finally:
        plt.close("all")
    assert wrong == []


def test_a_wrong_figure_is_noticed():
    assert run_block("print(4.8102, 3)  # 4.81 km/s in 3 burns", "4.810 3", "page", {}) == []
    for shown in ("4.83 3", "4.81 4", "4.81", "-4.81 3"):
        assert len(run_block(f"print(4.8102, 3)  # {shown}", shown, "page", {})) == 2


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
