"""Studies: the order of the games, going on after a kill, the scores and the dataset."""

import asyncio
import json
import shutil
import subprocess
import sys
import tracemalloc
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from helpers.cli import rainbow, refusal
from helpers.envs import BUNNY_V1, CELESTIAL
from helpers.paths import ROOT
from helpers.web import Client, in_a_session, joined, serving, study
from rainbow_agents import collect
from rainbow_agents.web import limits
from rainbow_agents.web.series import new_key
from rainbow_agents.web.study import balanced_orders
from rainbow_envs import InputError, Replay, celestial_rainbows_v0

pytestmark = pytest.mark.usefixtures("no_display")

STORED = ROOT / "tests/formats/fixtures/study-with-people/v1"
FOLDER = Path("s")


@pytest.mark.parametrize("count", range(1, 8))
def test_each_policy_comes_equally_often_in_each_place_and_after_each_other(count):
    orders = balanced_orders(count)
    assert all(sorted(order) == list(range(count)) for order in orders)
    places = Counter(entry for order in orders for entry in enumerate(order))
    pairs = Counter(pair for order in orders for pair in pairwise(order))
    assert (len(places), len(set(places.values()))) == (count * count, 1)
    assert len(pairs) == count * (count - 1)
    assert len(set(pairs.values())) <= 1


@contextmanager
def killed_at_the_end(*arguments):
    command = [sys.executable, "-m", "rainbow_training.main", "play", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


@in_a_session
async def test_a_study_goes_on_where_it_was_after_a_kill(session):
    table = "--players=2", "--option=max_cycles=4", "--pace=0", "--seed=1", "--study=s"
    with killed_at_the_end(
        CELESTIAL, "greedy", "random", *table, "--web", "--port=0", "--no-open"
    ) as invitation:
        link = await joined(session, invitation)
        client = await Client.at(session, link)
        await client.play_out()
        await client.go_on()
        await client.turn()
        await client.move()
        await client.turn()
        await client.move()  # the save of the move before it has ended by now
    first, second = map(Replay.load, sorted(FOLDER.glob("games/*.jsonl")))
    assert first.final().is_over
    assert second.moves

    with serving(study(FOLDER, CELESTIAL, "greedy", "random", max_cycles=4, seed=None)) as server:
        assert server.links["Invitation"].endswith(invitation.rpartition("/")[2])
        client = await Client.at(session, f"{server.address.base}/seat/{link.rpartition('/')[2]}")
        assert client.state["step"] == f"2.{len(second.moves)}"
        await client.play_out()
        newcomer = await Client.at(session, await joined(session, server.links["Invitation"]))
    code, new_code = (json.loads(each.heard[0])["code"] for each in (client, newcomer))
    whole = Replay.load(FOLDER / f"games/{code}-2.jsonl")
    assert whole.moves[: len(second.moves)] == second.moves
    assert list(whole.timings) == list(range(len(whole.moves)))
    assert Replay.load(FOLDER / f"games/{new_code}-1.jsonl").notes == {
        "players": ["you", "random"],
        "participant": new_code,
        "policy": "random",
    }
    stored = "".join(path.read_text("utf-8") for path in FOLDER.rglob("*.json*"))
    assert not any(trace in stored for trace in ("127.0.0.1", "aiohttp", link.rpartition("/")[2]))


@in_a_session
async def test_an_idle_table_is_dropped_and_its_game_comes_out_the_same(session, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0)
    for folder, leaves in (Path("a"), False), (Path("b"), True):
        with serving(study(folder, BUNNY_V1, "random", max_cycles=12)) as server:
            client = await Client.at(
                session, link := await joined(session, server.links["Invitation"])
            )
            await client.send("ready")
            for _ in range(5):
                await client.turn()
                await client.move()
            if leaves:
                await client.socket.close()
                while server.tables:
                    await asyncio.sleep(0.005)
                client = await Client.at(session, link)
                assert client.state["step"] == "1.5"
            await client.play_out()
    stayed, left = (Replay.load(*Path(name, "games").iterdir()) for name in "ab")
    assert stayed.moves == left.moves


def test_a_folder_is_only_continued_as_the_same_study_by_one_server():
    def refused(cause, folder=FOLDER, **changes):
        other = study(folder, CELESTIAL, "greedy", **changes)
        with pytest.raises(InputError, match=cause), other.opened():
            pass

    with study(FOLDER, CELESTIAL, "greedy").opened():
        refused("another server")
    refused("games=1, not 2", games=2)
    refused("seed=1, not 2", seed=2)
    refused("holds other files", Path())
    assert "0 of 0 participants finished" in rainbow("study", FOLDER).out
    assert "no game of this study" in refusal("study", FOLDER, "--dataset", "people.npz")
    assert "has no study.json" in refusal("study", ".")


@in_a_session
async def test_a_cheaters_figures_say_so_and_its_table_does_not(session, monkeypatch):
    def peeking(games, masks):
        return masks.argmax(axis=1)

    peeking.cheats = True
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(peeking=peeking))
    with serving(study(FOLDER, BUNNY_V1, "mine:peeking", max_cycles=2)) as server:
        client = await Client.at(session, await joined(session, server.links["Invitation"]))
        await client.play_out()
    assert "cheat" not in str(client.heard)
    (result,) = json.loads(rainbow("study", FOLDER, "--json").out)["results"]
    assert (result["cheating"], result["truncations"], result["ci95"][0]) == (True, 1, 0)
    assert "mine:peeking (cheating) sees hidden cards." in rainbow("study", FOLDER).out


@in_a_session
async def test_one_visit_makes_one_participant_even_when_nobody_else_may_join(session, monkeypatch):
    monkeypatch.setattr(limits, "JOINS_A_SECOND", 0)
    monkeypatch.setattr(limits, "JOINS_AT_ONCE", 1)
    with serving(study(FOLDER, CELESTIAL, "greedy")) as server:
        begin = f"{server.links['Invitation']}?seat={new_key()}"
        links = await asyncio.gather(*(joined(session, begin) for _ in range(3)))
        async with session.post(f"{server.links['Invitation']}?seat=short") as response:
            assert response.status == 400
    assert len(set(links)) == len(list(FOLDER.glob("participants/*"))) == 1


@in_a_session
async def test_a_crash_is_reported_and_whoever_it_hit_has_still_finished(session, monkeypatch):
    def fragile(observations, masks):
        assert is_mended, "out of memory"
        return masks.argmax(axis=1)

    async def visit():
        client = await Client.at(session, await joined(session, server.links["Invitation"]))
        await client.play_out()
        await client.go_on()
        await client.play_out()
        return json.loads(client.heard[0])["code"]

    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(fragile=fragile))
    is_mended = False
    with serving(study(FOLDER, BUNNY_V1, "greedy", "mine:fragile", max_cycles=2)) as server:
        hit = await visit()
        printed = rainbow("study", FOLDER).out
        is_mended = True
        spared = await visit()
    caveat = "1 participant who finished, but lost a game to a crash (crashes of mine:fragile: 1)"
    assert all(text in printed for text in ("1 of 1 participant", caveat, hit, "out of memory"))
    report = json.loads(rainbow("study", FOLDER, "--json").out)
    assert (report["finished"], report["scored"]) == ([hit, spared], [spared])
    (crash,) = report["crashes"]
    assert (crash["policy"], crash["participant"], crash["game"]) == ("mine:fragile", hit, 2)
    assert all(caveat in str(result["caveats"]) for result in report["results"])
    (FOLDER / f"games/{hit}-1.jsonl").unlink()
    assert "(left after a crash of mine:fragile: 1)" in rainbow("study", FOLDER).out


def test_an_idle_person_does_not_count_and_only_a_persons_own_moves_are_cloned():
    host, keys = study(FOLDER, BUNNY_V1, "greedy", cards_per_color=1), [new_key(), new_key()]
    with host.opened():
        for key, moves_at in zip(keys, [(), (1, 2, 4)], strict=True):
            host.admit(key)
            saved = host.seat_for(key)[0].deal()
            while not (live := saved.live).game.is_over:
                if (tick := len(live.replay.moves)) in moves_at:
                    live.choose(0, "flip")
                    live.hinted |= {0} if tick == 2 else set()
                live.advance()
            saved.save()
    ticks = len(live.replay.moves)
    printed = rainbow("study", FOLDER, "--dataset", "people.npz").out
    share = f"{ticks - 3} of people's {ticks} ticks ran out ({(ticks - 3) / ticks:.0%})"
    assert all(text in printed for text in (share, "1 of 2 participants", "1 participant who let"))
    idle, busy = ([host.seat_for(key)[0].code] for key in keys)
    report = json.loads(rainbow("study", FOLDER, "--json").out)
    assert (report["idle"], report["finished"], report["scored"]) == (idle, busy, busy)
    assert "unbalanced" not in printed
    with np.load("people.npz") as data:
        assert (data["step"].tolist(), data["length"].tolist()) == ([1, 4], [[2, 0]])
        assert data["terminated"].tolist() == [False, True]
        assert data["reward"].tolist() == [0, 1 if live.game.winner == 0 else -1]


def test_each_table_has_its_own_policy_but_no_weights_of_its_own():
    (lineup,) = study(FOLDER, CELESTIAL, "teammate").lineups
    first = lineup.deal(0, copies=True)
    tracemalloc.start()
    second = lineup.deal(0, copies=True)
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert first.policies[1] is not second.policies[1]
    assert taken < 500_000  # the weights are 1.8 MB


def test_unbalanced_orders_get_a_caveat():
    shutil.copytree(STORED, FOLDER)
    caveat = "the commonest of the 2 was played by 2 participants, and the rarest by 1."
    assert caveat in rainbow("study", FOLDER).out
    (FOLDER / "games/927C3B50A5-4.jsonl").unlink()  # the third to arrive
    assert "unbalanced" not in rainbow("study", FOLDER).out


def stored_games():
    return [Replay.load(path) for path in sorted(STORED.glob("games/*.jsonl"))]


def test_the_scores_of_a_stored_study_have_intervals_over_participants():
    """Three people played two games with each policy, and a fourth left in their second game."""
    report = json.loads(rainbow("study", STORED, "--json").out)
    assert len(report["finished"]) == 3
    means = {}
    for result in report["results"]:
        own = [game for game in stored_games() if game.notes["policy"] == result["policy"]]
        means[result["policy"]] = by_person = np.array(
            [
                np.mean([game.final().score for game in own if game.notes["participant"] == code])
                for code in report["finished"]
            ]
        )
        interval = stats.ttest_1samp(by_person, 0).confidence_interval()
        assert (result["games"], result["mean"]) == (6, pytest.approx(by_person.mean()))
        assert result["ci95"] == pytest.approx(np.clip(interval, 0, 3))
    (lead,) = report["results"][0]["differences"]
    assert lead["mean"] == pytest.approx(np.mean(means["heuristic"] - means["random"]))
    caveat = "Left out: 1 participant with games unfinished (last played with heuristic: 1)."
    assert caveat in lead["caveats"]
    printed = rainbow("study", STORED).out
    assert caveat in printed
    assert f"{means['heuristic'].mean():.2f} [" in printed


def test_a_game_from_elsewhere_is_refused():
    shutil.copytree(STORED, FOLDER)
    first, second = sorted(FOLDER.glob("games/*.jsonl"))[:2]
    shutil.copy(first, second)
    assert "is not this study's game" in refusal("study", FOLDER)


def test_the_peoples_moves_become_a_dataset_like_any_other():
    assert rainbow("study", STORED, "--dataset", "people.npz").code == 0
    with np.load("people.npz") as file:
        data = dict(file)
    options = json.loads(data["metadata"].item())["options"]
    collect(CELESTIAL, "random", games=1, out="theirs.npz", **options)
    with np.load("theirs.npz") as theirs:
        for name in set(theirs) - {"metadata"}:
            assert (data[name].dtype, data[name].shape[1:]) == (
                theirs[name].dtype,
                theirs[name].shape[1:],
            )
    finished = {game.start.seed: game for game in stored_games() if game.final().is_over}
    assert sorted(data["seed"]) == sorted(finished)
    assert (len(finished), set(data["player"]), data["length"].sum()) == (
        13,
        {0},
        len(data["action"]),
    )
    for number, seed in enumerate(data["seed"].tolist()):
        rows, arrays = data["game"] == number, finished[seed].to_arrays()
        assert data["action"][rows].tolist() == arrays["action"][arrays["player"] == 0].tolist()
        assert data["reward"][rows].sum() == data["score"][number, 0]
        dealt = celestial_rainbows_v0.Game(seed=seed, **options)
        np.testing.assert_array_equal(data["observation"][rows][0], dealt.observe(0)["observation"])
