"""The links between the project's pages lead somewhere."""

import re

from tools.cluster import ROOT

PAGES = [path for pattern in ("*.md", "doc/*.md", "examples/**/*.md", "src/**/*.md")
         for path in sorted(ROOT.glob(pattern)) if "node_modules" not in path.parts]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def links(page):
    """Each link within the project, as a path and an anchor, which may be empty."""
    for target in re.findall(r"\]\(([^)\s:]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_has_its_file_and_heading():
    assert [f"{page.relative_to(ROOT)}: {path.name}#{anchor}"
            for page in PAGES for path, anchor in links(page)
            if not path.exists() or (anchor and anchor not in anchors(path))] == []


def test_readme_lists_every_page_of_the_manual():
    listed = {path for path, _ in links(ROOT / "README.md")}
    assert [page.name for page in ROOT.glob("doc/*.md") if page not in listed] == []
