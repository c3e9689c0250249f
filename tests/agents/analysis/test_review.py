"""`rainbow replay --review`, and `rainbow collect --values`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from helpers.envs import BUNNY_V1, CELESTIAL
from helpers.paths import FIXTURES
from helpers.samples import eager_replay
from rainbow_agents import analyze, collect
from rainbow_agents.commands.replay import replay
from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.live_game import Decision
from rainbow_envs import InputError, Replay, celestial_rainbows_v0

pytestmark = pytest.mark.usefixtures("no_display")

STORED = FIXTURES / "dataset-with-values" / "v2.npz"
SMALL = {"num_players": 2, "cards_per_color": 1}


def saved(game_id, **options):
    eager_replay(game_id, 2, seed=1, **options).save("game.jsonl")
    return Replay.load("game.jsonl")


def test_the_terminal_gives_each_regret_as_an_analysis_does(capsys):
    recorded = saved(CELESTIAL)
    replay(Path("game.jsonl"), review="champion", first=3, last=12)
    _, *frames = re.split(r"Move \d+ of 12\n", printed := capsys.readouterr().out)
    analyses, regrets = analyze("champion", list(recorded.games())[3:12]), []
    for index, (found, move) in enumerate(zip(analyses, recorded.moves[3:], strict=False)):
        regrets.append(found[0].value - next(c.value for c in found if str(c.move) == move))
        assert f"as champion sees it: {found[0].value:.2f}" in frames[index]
        remark = f"Regret {regrets[-1]:.2f}; better: {found[0].move}"
        assert (remark in frames[index + 1]) == (regrets[-1] >= 0.005)
    assert (
        f"costliest moves:\n  move {4 + np.argmax(regrets)}: regret {max(regrets):.2f}" in printed
    )


def test_a_seats_review_says_nothing_of_the_others(capsys):
    saved(BUNNY_V1, cards_per_color=1)
    for seat in (None, 1):
        replay(Path("game.jsonl"), review="champion@0.2", seat=seat)
        printed = capsys.readouterr().out
        assert "player 1: mean regret" in printed
        assert bool(re.search(r"layer 0: (mean )?regret|\(player 0\)", printed)) == (seat is None)


def test_what_cannot_be_reviewed_is_refused():
    saved(CELESTIAL)
    with pytest.raises(InputError, match="heuristic gives no values"):
        replay(Path("game.jsonl"), review="heuristic")
    with pytest.raises(InputError, match="a GIF shows no review"):
        replay(Path("game.jsonl"), review="champion", gif=Path("game.gif"))


def test_the_viewer_draws_the_curve_and_keeps_to_a_seats_view(tab):
    saved(CELESTIAL)
    replay(Path("game.jsonl"), review="champion", html=Path("game.html"), last=12)
    tab.open("game.html")

    def shown():
        points = tab.page.get_attribute("#curve polyline", "points").split()
        remarks = tab.page.locator("#moves .remark:visible").all()
        return len(points), {remark.get_attribute("data-seat") for remark in remarks}

    assert shown() == (12, {"0", "1"})
    tab.page.click("#curve")
    assert tab.texts("#counter")[0] in ("5 / 12", "6 / 12")
    tab.press("End", "v")
    points, seats = shown()
    assert (0 < points < 12, seats) == (True, {"0"})
    tab.press("Home")
    assert shown() == (1, set())


def test_the_browsers_adviser_gives_the_same_regret():
    game = celestial_rainbows_v0.Game(2, seed=3)
    best, *_, worst = analyze("champion", game)
    regret = Adviser(None, game.spec, game.options).regret(Decision(game, 0, str(worst.move)))
    assert regret == best.value - worst.value > 0


def collected(game, policies, **settings):
    collect(game, policies, games=3, out="data.npz", **settings)
    with np.load("data.npz") as file:
        return dict(file)


@pytest.mark.parametrize(
    ("game", "policies"),
    [(CELESTIAL, ["expert", "champion@0"]), (BUNNY_V1, ["{expert=1,greedy=1}", "expert@0.1"])],
)
def test_values_are_stored_beside_the_same_games(game, policies):
    plain, data = (collected(game, policies, values=each, max_cycles=6) for each in (False, True))
    for name in plain.keys() - {"metadata"}:
        np.testing.assert_array_equal(data[name], plain[name], name)
    assert [json.loads(each["metadata"].item())["version"] for each in (plain, data)] == [1, 2]
    assert np.allclose((data["probabilities"] * data["action_mask"]).sum(1), 1)
    searched = data["player"] == 1
    chosen = data["action_values"][np.arange(len(searched)), data["action"]]
    np.testing.assert_array_equal(data["value"][searched], chosen[searched])
    assert np.isfinite(chosen).tolist() == searched.tolist()
    is_soft = data["probabilities"].max(1) < 1
    assert np.isfinite(data["value"][is_soft | searched]).all()
    assert np.isnan(data["value"]).any() == ("greedy" in policies[0])


def test_a_stored_dataset_with_values_is_collected_again():
    data = collected(BUNNY_V1, ["champion@0.1", "random"], values=True, **SMALL)
    with np.load(STORED) as stored:
        assert set(stored) <= set(data)
        for name in set(stored) - {"metadata"}:
            np.testing.assert_allclose(data[name], stored[name], atol=1e-4, strict=True)


@pytest.mark.filterwarnings("ignore::UserWarning")  # Minari's own
def test_minari_holds_the_values_as_infos(monkeypatch, tmp_path):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    collect(BUNNY_V1, ["champion@0.1", "random"], games=3, minari="a-v0", values=True, **SMALL)
    episode = minari.load_dataset("a-v0")[0]
    with np.load(STORED) as stored:
        for name in ("probabilities", "value", "action_values"):
            assert np.isnan(episode.infos[name][-1]).all()
            wanted = stored[name][: len(episode)]
            np.testing.assert_allclose(episode.infos[name][:-1], wanted, atol=1e-4)
