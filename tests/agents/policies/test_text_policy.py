"""`TextPolicy` in every place that takes a policy, and its counts in every kind of report."""

import csv
import io
import json
import re
import sys
import threading
import zlib

import gymnasium
import pytest

from helpers.cli import rainbow
from helpers.envs import BUNNY_V1, CELESTIAL, GYMNASIUM_IDS, VARIANTS, variant_id
from rainbow_agents import TextPolicy, cross_play, evaluate
from rainbow_envs import InputError, PolicyError, text_env
from rainbow_envs.core.catalog import GAME_IDS
from rainbow_envs.text.counts import ReplyCounts

SHORT = {"num_players": 2, "max_cycles": 4}
MODULE = """
from rainbow_agents import TextPolicy

policy = TextPolicy(lambda prompts: ["I pass."] * len(prompts))
historian = TextPolicy(lambda prompts: ["wait" if "Recent" in p else "flip" for p in prompts])
"""


def any_move(prompt):
    moves = re.findall(r"^\d+\. (.+)", prompt, re.MULTILINE)
    return moves[zlib.crc32(prompt.encode()) % len(moves)]


class Model:
    """Notes what it is asked."""

    def __init__(self, reply_to=any_move):
        self.reply_to, self.calls = reply_to, []

    def __call__(self, prompts):
        self.calls.append(prompts)
        return [self.reply_to(prompt) for prompt in prompts]

    @property
    def prompts(self):
        return [prompt for call in self.calls for prompt in call]


def moody_model():
    """A closure, so that a worker needs no import to load it."""

    def ask(prompts):
        return [("1", "hm", "Move: 999")[zlib.crc32(each.encode()) % 3] for each in prompts]

    return ask


@pytest.fixture
def mute_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "mute.py").write_text(MODULE)
    yield "mute:policy"
    sys.modules.pop("mute", None)


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_it_is_asked_once_a_move_with_the_envs_prompts_and_plays_its_replies(game_id, options):
    model, options = Model(), options | {"max_cycles": 3}
    policy = TextPolicy(model)
    others = {} if game_id == CELESTIAL else {"against": policy}
    (result,) = evaluate(game_id, policy, games=1, keep_replays=True, **others, **options)

    env, prompts = text_env(game_id, **options), []
    env.reset(seed=result.best.start.seed)
    while not env.game.is_over:
        prompts.append(env.last()[0])
        env.step(any_move(prompts[-1]))
    assert model.prompts == prompts
    assert result.best.final().view(0).is_over
    assert result.best.moves[-1] == env.game.last_move
    assert policy.replies == ReplyCounts(moves=len(prompts))


def test_only_refused_replies_are_asked_again_and_with_the_reason():
    model = Model(lambda prompt: "1" if "refused" in prompt or "player 0." in prompt else "start")
    (result,) = evaluate(BUNNY_V1, TextPolicy(model), games=4, num_players=2, max_cycles=1)
    assert list(map(len, model.calls)) == [4, 2]
    assert all("your pile is empty" in prompt for prompt in model.calls[1])
    assert result.replies == ReplyCounts(moves=4, illegal=2)


@pytest.mark.parametrize("retries", [0, 2])
def test_a_model_that_never_answers_plays_at_random_by_the_seed(retries):
    policy = TextPolicy(lambda prompts: [None] * len(prompts), retries=retries)
    first, second = evaluate(CELESTIAL, [policy, policy], games=1, keep_replays=True, **SHORT)
    moves = len(first.best.moves)
    assert first.best.moves == second.best.moves
    assert first.replies == ReplyCounts(moves, unreadable=moves * (retries + 1), fallbacks=moves)


def test_counts_are_the_same_across_workers(caplog):
    policies = [TextPolicy(moody_model()) for _ in range(2)]
    alone, spread = (
        evaluate(CELESTIAL, policy, games=24, workers=workers, **SHORT)[0]
        for policy, workers in zip(policies, (1, 2), strict=True)
    )
    assert "without workers" not in caplog.text
    assert alone.replies == spread.replies == policies[0].replies == policies[1].replies
    assert 0 < alone.replies.fallback_rate < alone.replies.refusal_rate < 1


def test_a_model_that_cannot_travel_plays_here(caplog):
    lock = threading.Lock()
    policy = TextPolicy(lambda prompts: ["1" for _ in prompts if not lock.locked()])
    (result,) = evaluate(BUNNY_V1, policy, games=16, workers=2, **SHORT)
    assert "cannot be pickled" in caplog.text
    assert result.replies == ReplyCounts(moves=16 * 4)


def test_each_side_of_a_table_is_counted_apart():
    policy = TextPolicy(Model())
    matrix = cross_play(BUNNY_V1, [policy, "random"], games=3, num_players=3, max_cycles=5)
    own, others = ReplyCounts(moves=15), ReplyCounts(moves=30)
    counts = [(cell.replies, cell.others_replies) for row in matrix for cell in row]
    assert counts == [(own, others), (own, None), (None, others), (None, None)]
    assert policy.replies.moves == 90


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_it_sits_beside_a_learner_and_sees_recent_moves_in_every_game(game_id):
    model = Model()
    others = {"partners" if game_id == CELESTIAL else "opponents": TextPolicy(model, history=2)}
    env = gymnasium.make(GYMNASIUM_IDS[game_id], seat=0, **others, **SHORT)
    for seed in (0, None):
        env.reset(seed=seed)
        model.calls.clear()
        while not any(env.step(env.action_masks().argmax())[2:4]):
            pass
        listed = [prompt.count("\n- Player") for prompt in model.prompts]
        assert listed == sorted(listed)
        assert listed[-1] == 2


def test_any_policy_may_ask_for_history_even_after_its_batch_shrinks():
    seen = []

    def policy(views, masks):
        seen.extend((len(views), len(view.history), min(view.tick, 3)) for view in views)
        return masks.shape[1] - 1 - (masks * [1, 0, 1, 1, 1, 1])[:, ::-1].argmax(axis=1)

    policy.wants_views, policy.wants_history = True, 3
    evaluate(BUNNY_V1, policy, games=8, rotate=False, num_players=2, cards_per_color=1)
    assert all(shown == expected for _, shown, expected in seen)
    assert seen[-1] == (1, 3, 3)


def test_the_seed_reaches_a_model_that_takes_one():
    model, seeds = Model(), []
    model.seed = seeds.append
    TextPolicy(model).seed(7)
    assert seeds == [7]


@pytest.mark.parametrize("answer", ["1", [], [1], None, ["1", "1"], [["1"]]])
def test_ask_must_return_a_reply_for_each_prompt(answer):
    with pytest.raises(PolicyError, match="ask must return a list of 1 string"):
        evaluate(CELESTIAL, TextPolicy(lambda prompts: answer), games=1)


@pytest.mark.parametrize("settings", [{"ask": "gpt"}, {"retries": -1}, {"history": 33}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        TextPolicy(**{"ask": Model(), **settings})


def test_evaluate_prints_the_rate_beside_the_figure(mute_policy):
    words = "evaluate", CELESTIAL, mute_policy, "random", "--games", 2, "--option", "max_cycles=1"
    lines = rainbow(*words).out.splitlines()
    assert "] (100% truncated) (100% random moves)" in next(s for s in lines if mute_policy in s)
    assert sum("% random moves" in line for line in lines) == 2  # and on the paired lead
    assert "Replies" in lines
    assert "(others: 100% random moves)" in rainbow(*words, "--cross-play").out
    mute, plain, both = json.loads(rainbow(*words, "--json", "--aggregate").out)["results"]
    assert (mute["replies"]["fallback_rate"], plain["replies"]) == (1, None)
    assert both["replies"] == mute["replies"]


def test_the_benchmark_reports_the_rate_in_each_file(mute_policy, tmp_path):
    small = "--deals", 1, "--players", 3, "--option", "max_cycles=1", "--out", tmp_path
    assert "(100% random moves)" in rainbow("benchmark", CELESTIAL, mute_policy, *small).out
    (table,) = json.loads((tmp_path / "results.json").read_text())["tables"]
    (counted,) = [result for result in table["results"] if result["replies"]]
    assert (counted["policy"], counted["replies"]["refusal_rate"]) == (mute_policy, 1)
    rows = csv.DictReader(io.StringIO((tmp_path / "results.csv").read_text()))
    rates = {row["policy"]: row["fallback_rate"] for row in rows}
    assert (rates[mute_policy], rates["random"]) == ("1.0", "")
    assert (tmp_path / "report.html").read_text("utf-8").count("100% random moves") >= 2


def test_play_seats_it_and_tells_of_its_random_moves(mute_policy, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("flip\nh\nflip\nq\n"))
    ran = rainbow("play", BUNNY_V1, mute_policy, "--players", 3, "--hint", "random")
    assert "mute:policy: 4 of 4 moves drawn at random (100.0%)" in ran.out


def test_as_an_adviser_it_sees_the_moves_made_before_the_hint(mute_policy, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("flip\nh\nq\n"))
    ran = rainbow("play", BUNNY_V1, "random", "--players", 2, "--hint", "mute:historian")
    assert "Hint from mute:historian: wait" in ran.out
