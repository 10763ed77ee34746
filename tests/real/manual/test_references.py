"""What the manual points to exists."""

import functools
import re
import subprocess
import tomllib

import pytest

from manual.pages import PAGES, Page
from support import Tools

ROOT = Tools.repository


@functools.cache
def files():
    listed = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=ROOT)
    return [name for name in listed.decode().split("\0") if (ROOT / name).is_file()]


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.prose)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)$", page.prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_resolve(page):
    here = ROOT / page.name
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = here.parent / name if name else here
        assert target.exists(), link
        assert not anchor or anchor in anchors(Page(str(target.relative_to(ROOT)))), link


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_named_files_exist(page):
    for span in page.spans:
        if re.fullmatch(r"(bench|crates|deploy|examples|scripts|tests)/[a-z0-9_./-]*", span):
            assert (ROOT / span).exists(), span
        elif re.fullmatch(r"[\w/-]+\.(rs|py)", span):
            assert any(name.endswith(f"/{span}") for name in files()), span


def test_the_readme_leads_to_every_page():
    linked = {link.partition("#")[0] for link in links(Page("README.md"))}
    assert {page.name for page in PAGES if page.name.startswith("docs/")} <= linked


def test_the_tests_that_the_threat_model_names_exist():
    tests, other_words = set(), set()
    for name in files():
        if name.endswith(".py"):
            tests.update(re.findall(r"^def (test_\w+)", (ROOT / name).read_text(), re.MULTILINE))
        elif name.endswith(".rs"):
            source = (ROOT / name).read_text()
            tests.update(re.findall(r"#\[(?:tokio::)?test\b[^{]*?fn (\w+)", source))
            if "/src/" in name:
                other_words.update(re.findall(r"\w+", source))
    names = [span.split("::")[-1] for span in Page("SECURITY.md").spans]
    names = {name for name in names if re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+){2,}", name)}
    assert names & tests
    # The rest must be the product's own words, such as settings.
    assert names - tests - other_words == set()


def test_the_architecture_has_every_crate_below_those_that_it_uses():
    page = Page("ARCHITECTURE.md")
    rows = re.findall(r"^\| (`pinhold[^|]+)\|", page.text, re.MULTILINE)
    place = {name: row for row, cell in enumerate(rows) for name in re.findall(r"[\w-]+", cell)}
    for manifest in ROOT.glob("crates/*/Cargo.toml"):
        crate = manifest.parent.name
        assert crate in page.spans
        for used in tomllib.loads(manifest.read_text()).get("dependencies", {}):
            if crate in place and used.startswith("pinhold"):
                assert place[used] <= place[crate], f"{crate} uses {used}"
