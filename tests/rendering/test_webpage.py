"""The HTML viewer, in a real browser."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rainbow_agents.commands.replay import replay
from rainbow_envs.core.catalog import GAME_IDS
from rainbow_envs.render.painting import pixels
from rendering.browser import chromium
from rendering.samples import HOSTILE, eager_replay, labels


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as page:
        yield page


def open_viewer(page, recorded, **settings):
    recorded.save("game.jsonl")
    replay(Path("game.jsonl"), html=Path("game.html"), **settings)
    page.open(Path("game.html"))


def texts(page, selector):
    return page.value(f"[...document.querySelectorAll('{selector}')].map((e) => e.textContent)")


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_stepping_through_a_game(page, game_id):
    recorded = eager_replay(game_id, 2)
    games, last = list(recorded.games()), len(recorded.moves)
    open_viewer(page, recorded)

    def assert_shows(index, seat=None):
        assert texts(page, "svg text") == list(labels(games[index].to_picture(seat).parts))
        assert texts(page, "#counter") == [f"{index} / {last}"]
        assert texts(page, "[aria-current]") == [texts(page, "#moves li")[index]]

    assert_shows(0)
    page.press("ArrowLeft", "ArrowRight", "ArrowRight")
    assert_shows(2)
    page.press("ArrowDown", "ArrowLeft", "v", "v")
    assert_shows(11, seat=1)
    page.press("v", "End", "ArrowRight")
    assert_shows(last)
    assert games[last].verdict in texts(page, "svg text")
    page.press("Home")
    page.click("#moves li:nth-child(6)")
    page.click("#next")
    assert_shows(6)
    page.click("#scrubber")
    middle = page.value("scrubber.valueAsNumber")
    assert abs(middle - last / 2) <= 1
    page.press("ArrowRight")  # once, although the scrubber has the focus
    assert_shows(middle + 1)

    assert not page.seen("Runtime.exceptionThrown")
    fetched = [event["request"]["url"] for event in page.seen("Network.requestWillBeSent")]
    assert fetched == [Path("game.html").resolve().as_uri()]


def test_it_plays_by_itself_to_the_end_of_the_chosen_part(page):
    open_viewer(page, eager_replay("bunny_bop_v0", 2), first=10, last=14, pace=0.02, seat=1)
    assert "tick 10, player 1's view" in texts(page, "svg text")
    page.press(" ")
    page.value("new Promise((done) => setInterval(() => play.textContent == 'Play' && done()))")
    assert texts(page, "#counter") == ["14 / 14"]


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_the_browser_paints_what_pygame_paints(page, game_id):
    recorded = eager_replay(game_id, 4)
    open_viewer(page, recorded, first=30, last=30)
    expected = pixels(list(recorded.games())[30].to_picture())
    box = page.value("table.getBoundingClientRect().toJSON()")
    clip = {key: box[key] for key in ("x", "y", "width", "height")} | {"scale": 1}
    shot = base64.b64decode(page.call("Page.captureScreenshot", clip=clip)["data"])
    difference = np.abs(np.array(Image.open(io.BytesIO(shot)).convert("RGB"), int) - expected)
    assert (difference.max(axis=2) > 40).mean() < 0.03  # the fonts differ


def test_notes_and_names_stay_text(page):
    recorded = eager_replay("celestial_rainbows_v0", 2)
    recorded.notes = {"players": ["</script><b>", "<!--<script>"], "<i>": HOSTILE}
    open_viewer(page, recorded, last=1)
    assert {"</script><b>", "<!--<script>"} <= set(texts(page, "svg text"))
    assert texts(page, "option")[1] == "player 0's view: </script><b>"
    assert texts(page, ".note")[1] == "<i>: " + HOSTILE.replace("\x1b", "?")
    assert texts(page, "img, b, i") == []
