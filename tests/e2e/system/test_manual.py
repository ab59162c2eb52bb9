"""The manual's links and the source paths that it names exist."""

import re

from lab import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_a_target():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_source_path_exists():
    pattern = r"(?<![\w/.-])((?:agent|common|server|tests|tools)/[\w/]+\.(?:[ch]|py|sh|mk))"
    pattern += r"\b(?!::)"  # with "::" it is an example of a test's name
    assert [f"{page.name}: {path}" for page in PAGES
            for path in re.findall(pattern, page.read_text()) if not (ROOT / path).exists()] == []


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text()
    names = [str(page.relative_to(ROOT / "docs")) for page in (ROOT / "docs").rglob("*.md")]
    assert [name for name in names if name != "README.md" and f"({name})" not in index] == []
