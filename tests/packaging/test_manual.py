"""The manual's samples run and print what it says, and its links lead somewhere."""

import doctest
import re

import pytest
import samples

from support import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


BLOCKS = {
    f"{name_of(page)}:{block.line}": block
    for page in PAGES
    for block in samples.blocks_of(page.read_text())
}


def prose_of(page):
    return FENCED.sub("", page.read_text())


def links_of(page):
    """Yield the file and the anchor of each link that stays in the repository."""
    for address in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
        path, _, anchor = address.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    """Return the anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check(block, scratch):
    done = samples.run(block, scratch)
    assert done.returncode == 0, done.stdout + done.stderr
    if block.printed and not block.excuse:
        expected, actual = block.printed.strip(), done.stdout.strip()
        assert doctest.OutputChecker().check_output(expected, actual, doctest.ELLIPSIS), actual


@pytest.mark.parametrize("place", [p for p in BLOCKS if BLOCKS[p].label in samples.PROGRAM_LABELS])
def test_sample(place, tmp_path):
    check(BLOCKS[place], tmp_path)


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nfalse | cat\ntrue\n```",
        "```sh\nllm-sandbox serve --no-such-flag\n```",
        "<!-- first: llm-sandbox serve -->\n```sh\ncurl localhost:8080/absent\n```",
        "```sh\necho 41\n```\n\nIt prints:\n\n```text\n42\n```",
        "<!-- not run: -->\n```python\nraise SystemExit(1)\n```",
        "<!-- not run: a reason -->\n```sh\necho 'unclosed\n```",
    ],
    ids=["pipe", "server", "route", "output", "no reason", "syntax"],
)
def test_a_wrong_sample_fails(page, tmp_path):
    (block,) = samples.blocks_of(page)
    with pytest.raises(AssertionError):
        check(block, tmp_path)


def test_python_samples_run_where_unshare_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(samples, "can_enclose", lambda: False)
    monkeypatch.setattr(samples, "enclosed", None)
    monkeypatch.setenv("CI", "true")  # so that a skip fails
    (block,) = samples.blocks_of("```python\nprint(42)\n```")
    assert samples.run(block, tmp_path).stdout == "42\n"
    with pytest.raises(pytest.fail.Exception, match="unshare"):
        samples.run(next(samples.blocks_of("```sh\ntrue\n```")), tmp_path)


def test_no_sample_escapes_by_its_label():
    assert not {place: fault for place in BLOCKS if (fault := samples.fault_of(BLOCKS[place]))}
    hidden = "```\nls\n```\n~~~bash\nls\n~~~\n```text\nllm-sandbox run x.py\n```\n"
    assert [bool(samples.fault_of(block)) for block in samples.blocks_of(hidden)] == [True] * 3


def test_each_guide_starts_with_a_program_whose_output_is_checked():
    guides = list(ROOT.glob("docs/guides/*.md"))
    assert guides
    for guide in guides:
        block = next(samples.blocks_of(guide.read_text()))
        assert block.printed and not block.excuse, guide


def test_the_c_sample_is_the_example():
    _, _, program = (ROOT / "examples/hello.c").read_text().partition("\n")
    assert program in (ROOT / "docs/c-api.md").read_text()


def test_links_lead_somewhere():
    broken = [
        f"{name_of(page)}: {name_of(target)}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {target for target, _ in links_of(README)} <= {README}
