"""What the sweeps over other libraries' wrappers share.

The plain envs play our games the way that PettingZoo's and Gymnasium's tutorials write an env:
stock spaces, new objects at every step, and no shortcuts. A wrapper must make of ours what it
makes of them.
"""

import copy
import random
import sys
from functools import cached_property
from pathlib import Path
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL, GYMNASIUM_IDS, MODULES, any_legal
from rainbow_envs import Replay, record, stack_frames

SHORT = {
    CELESTIAL: {"num_players": 3, "max_cycles": 3, "reward": "cards"},
    BUNNY: {"num_players": 3, "max_cycles": 14, "reward": "cards", "cards_per_color": 1},
}
SHORT[BUNNY_V1] = SHORT[BUNNY] | {"patience": 2, "history": 2, "pad_to": 5}
OTHERS = {CELESTIAL: "partners", BUNNY: "opponents", BUNNY_V1: "opponents"}
FRAMES = 3


class PlainTable:
    def __init__(self, game_id, render_mode=None):
        self.module, self.settings, self.render_mode = MODULES[game_id], SHORT[game_id], render_mode
        sample = self.module.Game(**self.settings)
        self.encoding, self.is_race = sample.encoding, sample.spec.simultaneous
        self.idle = self.encoding.action_from_text(sample.spec.idle_action)
        self.metadata = {"render_modes": ["human"], "is_parallelizable": self.is_race}
        self.possible_agents = [f"player_{seat}" for seat in range(sample.num_players)]
        self.frame = spaces.Box(0, self.encoding.observation.high, dtype=np.int8)
        self.actions = spaces.Discrete(self.encoding.num_actions)
        self.played = []  # each game's seed and moves

    def deal(self, seed):
        self.game, self.is_forfeited = self.module.Game(seed=seed, **self.settings), False
        self.played.append((seed, []))

    def play(self, actions):
        """Takes an action for each actor, and returns each seat's reward."""
        masks = {seat: self.game.observe(seat)["action_mask"] for seat in self.game.actors}
        legal = [mask[actions[seat]] for seat, mask in masks.items()]
        idle = {s: self.idle if mask[self.idle] else mask.argmax() for s, mask in masks.items()}
        if not self.is_race and not all(legal):
            self.is_forfeited = True
            return [-1.0 * (seat in self.game.actors) for seat in range(self.game.num_players)]
        actors = zip(self.game.actors, legal, strict=True)
        rewards = self.game.step([actions[seat] if ok else idle[seat] for seat, ok in actors])
        if not self.game.is_mid_move:
            self.played[-1][1].append(self.game.last_move)
        return rewards

    def ending(self):
        is_won = self.game.is_over and not self.game.is_truncated
        return is_won or self.is_forfeited, self.game.is_truncated

    def render(self):
        return None


class PlainAgents(PlainTable):
    @cached_property
    def seen(self):
        mask = spaces.Box(0, 1, (self.actions.n,), np.int8)
        return spaces.Dict({"observation": self.frame, "action_mask": mask})

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.actions

    def for_all(self, value):
        return {agent: copy.copy(value) for agent in self.possible_agents}


class PlainAEC(PlainAgents, AECEnv):
    def reset(self, seed=None, options=None):
        self.deal(seed)
        self.agents, self.chosen, self.infos = self.possible_agents[:], {}, self.for_all({})
        self.rewards, self._cumulative_rewards = self.for_all(0.0), self.for_all(0.0)
        self.terminations, self.truncations = self.for_all(False), self.for_all(False)
        self.agent_selection, self._skip_agent_selection = self.agents[self.game.actors[0]], None

    def observe(self, agent):
        seen = self.game.observe(seat_of(agent))
        return seen | {"action_mask": seen["action_mask"] * np.int8(not any(self.ending()))}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._cumulative_rewards[agent], self.chosen[seat_of(agent)] = 0.0, action
        self.rewards = self.for_all(0.0)
        if len(self.chosen) == len(self.game.actors):
            self.rewards, self.chosen = (
                dict(zip(self.agents, self.play(self.chosen), strict=True)),
                {},
            )
            self.terminations, self.truncations = map(self.for_all, self.ending())
        self._accumulate_rewards()
        mover = 0 if self.is_race else self.game.player
        self.agent_selection = self.agents[mover + len(self.chosen)]


class PlainParallel(PlainAgents, ParallelEnv):
    def reset(self, seed=None, options=None):
        self.deal(seed)
        self.agents, self.np_random = self.possible_agents[:], np.random.default_rng(seed)
        return self.observations(), self.for_all({})

    def step(self, actions):
        rewards = self.play({seat_of(agent): action for agent, action in actions.items()})
        rewards = dict(zip(self.agents, rewards, strict=True))
        self.agents = [] if any(self.ending()) else self.agents
        return self.observations(), rewards, *map(self.for_all, self.ending()), self.for_all({})

    def observations(self):
        seen = {agent: self.game.observe(seat_of(agent)) for agent in self.possible_agents}
        for agent in seen:
            if not self.agents or seat_of(agent) not in self.game.actors:
                seen[agent]["action_mask"] = np.eye(self.actions.n, dtype=np.int8)[self.idle]
        return seen


class PlainSeat(PlainTable, gymnasium.Env):
    """Seat 0 beside `last_legal`. Its observations are floats, which no wrapper can truncate."""

    def __init__(self, game_id):
        super().__init__(game_id)
        self.observation_space = spaces.Box(0, self.frame.high.astype(np.float32))
        self.action_space = self.actions

    def reset(self, *, seed=None, options=None):
        gymnasium.Env.reset(self, seed=seed)
        self.deal(seed)
        return self.game.observe(0)["observation"].astype(np.float32), {}

    def step(self, action):
        reward = self.play(self.others() | {0: action})[0]
        while not any(self.ending()) and 0 not in self.game.actors:
            reward += self.play(self.others())[0]
        return self.game.observe(0)["observation"].astype(np.float32), reward, *self.ending(), {}

    def others(self):
        masks = {seat: self.game.observe(seat)["action_mask"] for seat in self.game.actors}
        return {seat: np.flatnonzero(mask)[-1] for seat, mask in masks.items()}


def last_legal(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


def seat_of(agent):
    return int(agent[-1])


def our_table(api, game_id, **settings):
    make = MODULES[game_id].env if api == "aec" else MODULES[game_id].parallel_env
    return make(**SHORT[game_id] | settings)


def plain_table(api, game_id, **settings):
    return (PlainAEC if api == "aec" else PlainParallel)(game_id, **settings)


def seat_settings(game_id):
    return SHORT[game_id] | {OTHERS[game_id]: last_legal, "seat": 0}


def our_seat(game_id, **settings):
    return gymnasium.make(GYMNASIUM_IDS[game_id], **seat_settings(game_id) | settings)


def without_mask(env):
    """What a user does to reach the wrappers that take only arrays."""
    return (_BareAEC if isinstance(env, AECEnv) else _BareParallel)(env)


class _Bare:
    def observation_space(self, agent):
        return self.env.observation_space(agent)["observation"]


class _BareAEC(_Bare, BaseWrapper):
    def observe(self, agent):
        return self.env.observe(agent)["observation"]


class _BareParallel(_Bare, BaseParallelWrapper):
    def reset(self, seed=None, options=None):
        seen, infos = self.env.reset(seed=seed, options=options)
        return {agent: seen[agent]["observation"] for agent in seen}, infos

    def step(self, actions):
        seen, *rest = self.env.step(actions)
        return {agent: seen[agent]["observation"] for agent in seen}, *rest


def legal_action(env, seat, rng):
    """From the game itself, since a wrapper may hide or delay the mask."""
    mask = env.unwrapped.game.observe(seat)["action_mask"]
    return any_legal(mask, rng) if mask.any() else 0


def transcript(env, choose=legal_action):
    """Two episodes, as rows of (deal, agent, observation, reward, terminated, truncated)."""
    rows, rng = [], random.Random(0)

    def note(agent, seen, *outcome):
        space = env.observation_space(agent) if agent else env.observation_space
        assert space.contains(seen)
        rows.append((env.unwrapped.game.seed, agent, copy.deepcopy(seen), *outcome))

    for seed in (10, 20):
        first = env.reset(seed=seed)
        if isinstance(env, AECEnv):
            for agent in env.agent_iter(2000):
                note(agent, *env.last()[:4])
                env.step(None if any(rows[-1][4:]) else choose(env, seat_of(agent), rng))
        elif isinstance(env, ParallelEnv):
            for agent in env.agents:
                note(agent, first[0][agent], 0, False, False)
            while env.agents:
                result = env.step({agent: choose(env, seat_of(agent), rng) for agent in env.agents})
                for agent in env.possible_agents:
                    note(agent, *(part[agent] for part in result[:4]))
        else:
            note(None, first[0], 0, False, False)
            while not any(rows[-1][4:]):
                note(None, *env.step(choose(env, 0, rng))[:4])
    env.close()
    return rows


def assert_close(ours, theirs):
    if type(ours) is type(theirs) in (bool, int, float, str, type(None)) and ours == theirs:
        return  # most entries, for which NumPy is slow
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = list(ours.values()), [theirs[key] for key in ours]
    if isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    elif not np.array_equal(ours, theirs):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, equal_nan=False)


def saved_games(folder):
    return [(r.start.seed, r.moves) for r in map(Replay.load, sorted(folder.iterdir()))]


def check_beside_a_plain_env(wrap, api, game_id, folder, choose=legal_action, **settings):
    """Alone, and on either side of `record` and of `stack_frames`."""

    def ours():
        return our_table(api, game_id, **settings)

    plain = plain_table(api, game_id, **settings)
    expected = transcript(wrap(plain), choose)
    assert_close(transcript(wrap(ours()), choose), expected)

    played = [game for game in plain.played if game[1]]
    assert_close(transcript(wrap(record(ours(), folder / "inside")), choose), expected)
    assert_close(transcript(record(wrap(ours()), folder / "outside"), choose), expected)
    assert saved_games(folder / "inside") == played
    inside, outside = (sorted((folder / side).iterdir()) for side in ("inside", "outside"))
    assert list(map(Path.read_bytes, inside)) == list(map(Path.read_bytes, outside))

    assert_close(transcript(stack_frames(wrap(ours()), FRAMES), choose), stacked(expected))
    inside = transcript(wrap(stack_frames(ours(), FRAMES)), choose)
    assert_close([row[3:] for row in inside], [row[3:] for row in expected])


def stacked(rows):
    """The rows, with each observation after the last that its agent had in that deal."""
    pasts, result = {}, []
    for deal, agent, seen, *outcome in rows:
        frame = seen["observation"] if isinstance(seen, dict) else seen
        past = pasts.setdefault((deal, agent), [np.zeros_like(frame)] * FRAMES)
        past.append(frame)
        stack = np.concatenate(past[-FRAMES:])
        stack = seen | {"observation": stack} if isinstance(seen, dict) else stack
        result.append((deal, agent, stack, *outcome))
    return result


def sometimes_nan(env, seat, rng):
    return np.nan if rng.random() < 0.3 else legal_action(env, seat, rng)


def check_refused_alike(use, ours, stock):
    """The library objects to our env just as it does to one of its own."""
    with pytest.raises(Exception) as refusal:  # noqa: PT011
        use(stock)
    with pytest.raises(refusal.type):
        use(ours)


def fake_video_encoder(monkeypatch):
    """MoviePy only encodes the frames, and installing it would hold Pillow back."""
    encoder = Mock()
    for name in ("moviepy", "moviepy.video.io.ImageSequenceClip"):
        monkeypatch.setitem(sys.modules, name, encoder)
    return lambda: encoder.ImageSequenceClip.call_args.args[0]
