"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    """Blocks marked `py` are left out: they need a framework, a cluster or the reader's files."""
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (tmp_path / "testdata").symlink_to(ROOT / "testdata")
    for name in ("dataset", "engine", "schema"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('this is the user\\'s own module')")
    (tmp_path / "page.py").write_text("\n".join(examples(page)))
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@every_page
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_chart_shows_the_current_figures():
    chart = runpy.run_path(str(ROOT / "benchmarks/chart.py"))["chart"]
    page = (ROOT / "docs/performance.md").read_text()
    assert (ROOT / "docs/speed.svg").read_text() == chart(page)
