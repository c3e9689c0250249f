"""The built manual, in a browser. `make docs` builds it, and then runs these."""

from urllib.parse import urlsplit

import pytest

from helpers.browser import SCREENS, Tab
from helpers.paths import ROOT

#: What a newcomer searches for, and the page that answers it.
ANSWERS = {
    "action mask": "action-masks.html",
    "reward shaping": "reward-shaping.html",
    "custom network": "custom-networks.html",
    "self-play": "populations.html",
    "population": "populations.html",
    "seed": "seeds.html",
    "GPU": "gpu.html",
    "language model": "text.html",
}
#: Whether the focused element is what a click on it would meet.
FOCUS_IS_SEEN = """() => {
    const focused = document.activeElement;
    return [...focused.getClientRects()].some((box) => focused.contains(
        document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2)));
}"""


@pytest.fixture
def site(request, browser):
    with browser.new_context(**SCREENS[getattr(request, "param", "desktop")]) as context:
        tab = Tab(context, ROOT / "site")
        yield tab
    assert not tab.errors


@pytest.mark.parametrize("query", ANSWERS)
def test_a_search_finds_the_answer_among_its_first_three_pages(site, query):
    site.open(f"index.html?q={query}")
    links = site.page.locator(".md-search-result__item > a")
    links.first.wait_for()
    found = [urlsplit(link.get_attribute("href")).path.lstrip("/") for link in links.all()[:3]]
    assert ANSWERS[query] in found


def tab_until(site, selector):
    """Every stop on the way must be in sight."""
    for _ in range(30):
        site.press("Tab")
        site.page.wait_for_function(FOCUS_IS_SEEN, timeout=5000)
        if site.page.locator(f"{selector}:focus").count():
            return
    pytest.fail(f"Tab never reached {selector}")


@pytest.mark.parametrize("site", ["phone"], indirect=True)
def test_tab_passes_over_the_closed_menu(site):
    site.open("batch.html")
    tab_until(site, ".md-content a")


@pytest.mark.parametrize("site", ["phone"], indirect=True)
def test_the_keyboard_opens_the_menu_and_reaches_another_section(site):
    site.open("batch.html")
    for label in "[aria-label=Menu]", "label.md-nav__title", "label:has-text('The games')":
        tab_until(site, label)
        site.press("Enter")
        site.page.wait_for_function("document.getAnimations().length == 0")
    tab_until(site, "a[href='bunny-bop.html']")
