"""The code in the manual runs, page by page, and its links lead somewhere."""

import re
import subprocess
from pathlib import Path

import pytest

from example_configs.checkouts import sisyphus_environment
from tests.graphs import manage, needs_i6_core, needs_sisyphus, prepare, python
from tests.helpers import ROOT, SAMPLES, assert_same, read
from tests.warm import warm_python, warm_workers

PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]}


def code_of(page, language):
    return "\n".join(re.findall(f"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.M | re.S))


def anchor_of(heading):
    """As GitHub makes it: in lower case, without punctuation, and with dashes for spaces."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def pages_with(language):
    marks = {"from i6_core": needs_i6_core, "from sisyphus": needs_sisyphus, "import torch": pytest.mark.training}
    marks[""] = pytest.mark.slow  # Each page is a process.
    codes = {page: code for page in PAGES if (code := code_of(page, language))}
    return [pytest.param(page, marks=[marks[word] for word in marks if word in code]) for page, code in codes.items()]


@pytest.fixture(autouse=True)
def sample_data(tmp_path):
    (tmp_path / "sample_data").symlink_to(SAMPLES)


@pytest.mark.parametrize("page", pages_with("python"))
def test_python(page):
    code = code_of(page, "python")
    if "from sisyphus" not in code:
        python("-c", code)
        return
    Path("page.py").write_text(code, encoding="utf-8")
    prepare(Path("page.py"), warm_workers())
    if outputs := re.findall(r'register_output\("(.+?)"', code):
        manage("config/graph.py")
        assert all(Path("output", name).exists() for name in outputs)
    else:
        python("-c", "import sisyphus, config.graph")
    if page == "extending.md":
        assert_same(read("output/pitch/data.hdf.1"), {"train/rec01/1": {"pitch": [[220]]}})


@pytest.mark.parametrize("page", pages_with("sh"))
def test_commands(page):
    script = f'i6-hdf() {{ {warm_python()} -m i6_hdf_recipes "$@"; }}\n{code_of(page, "sh")}'
    done = subprocess.run(["bash", "-ec", script], env=sisyphus_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES)
def test_no_python_hides_in_a_block_that_does_not_run(page):
    languages = re.findall(r"^ *```(.*)\n(?s:.*?)^ *```", PAGES[page].read_text(encoding="utf-8"), re.M)
    # A bash block installs or starts something, and a text block is a diagram or an output.
    assert set(languages) <= {"python", "sh", "bash", "text"}


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        path = PAGES[page].parent / (target or page)
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.+)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in map(anchor_of, headings), (target, anchor)


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text(encoding="utf-8")
    assert set(re.findall(r"([\w-]+\.md)\)", readme.partition("## Manual")[2])) == set(PAGES) - {"README.md"}
