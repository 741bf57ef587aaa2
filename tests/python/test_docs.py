"""The manual stays short, and its links and the pages that the code names lead somewhere."""

import re
import subprocess

from support import ROOT

LINK = re.compile(r"\]\(([^):\s]+)\)")
MENTION = re.compile(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(folder, target):
    name, _, anchor = target.partition("#")
    path = folder / name
    return path.exists() and (not anchor or anchor in anchors_of(path))


def test_links_in_the_manual():
    links = [
        (page, page.name + target if target.startswith("#") else target)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for target in LINK.findall(page.read_text())
    ]
    assert links
    assert [link for link in links if not leads_somewhere(link[0].parent, link[1])] == []


def test_the_manual_stays_short():
    pages = list(ROOT.glob("docs/*.md"))
    assert 0 < len(pages) <= 14
    assert sum(len(page.read_text().split()) for page in pages) <= 15_000


def test_pages_that_the_code_names():
    lines = subprocess.check_output(["git", "grep", "-I", "docs/"], cwd=ROOT, text=True)
    named = set(MENTION.findall(lines))
    assert named
    assert {target for target in named if not leads_somewhere(ROOT, target)} == set()
