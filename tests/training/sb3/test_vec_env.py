import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3 import A2C, DQN, PPO

from rainbow_agents import evaluate, load_policy
from rainbow_envs import IllegalMoveError, InputError, bunny_bop_v0, celestial_rainbows_v0
from rainbow_training import as_policy, export_policy, make_vec_env
from rainbow_training.sb3.vec_env import nearest_legal


def play(env, policy, steps):
    observations = env.reset()
    for _ in range(steps):
        observations, *rest = env.step(policy(observations, env.action_masks()))
        yield observations, *rest


def test_each_rival_has_its_own_trajectory_in_the_rollout_buffer():
    env = make_vec_env("bunny-bop", 4, num_players=2, cards_per_color=1)
    model = MaskablePPO(
        "MlpPolicy", env, n_steps=300, batch_size=2400, n_epochs=1, gamma=1, gae_lambda=1, seed=0
    )
    model.learn(1)
    returns = model.rollout_buffer.returns.reshape(4, 2, 300)[:, :, 0]
    assert np.sort(returns, axis=1) == pytest.approx(np.tile([-1, 1], (4, 1)), abs=1e-4)


@pytest.mark.parametrize("game", ["celestial_rainbows_v0", "bunny_bop_v0"])
def test_scripted_others_play_in_the_kernel_as_they_do_when_called(game):
    def trace(others):
        env = make_vec_env(game, 8, others=others, seed=0, max_cycles=9)
        steps = list(play(env, lambda observations, masks: masks.argmax(axis=1), 40))
        finals = [info["terminal_observation"] for *_, infos in steps for info in infos if info]
        assert finals
        return env.seats.tables.decisions.sum(), [step[:3] for step in steps], finals

    greedy = load_policy("greedy", game)
    (no_calls, *inside), (calls, *outside) = trace(greedy), trace(greedy.__call__)
    assert no_calls == 0 < calls
    np.testing.assert_equal(inside, outside)


def test_only_the_learners_seat_reaches_the_buffer_and_losing_is_negative():
    env = make_vec_env("bunny-bop", 8, others="greedy", seed=0, cards_per_color=1)
    waiting = lambda observations, masks: np.ones(8, int)  # noqa: E731
    episodes = [i["episode"] for *_, infos in play(env, waiting, 200) for i in infos if i]
    assert env.num_envs == 8
    assert len(episodes) > 8
    assert [episode["r"] for episode in episodes] == pytest.approx([-1 / 3] * len(episodes))


@pytest.mark.parametrize("others", [None, "heuristic", ["greedy", "random"]])
def test_a_return_is_the_whole_score_whoever_built_the_cards(others):
    env = make_vec_env("celestial-rainbows", 16, others=others, seed=0)
    greedy = load_policy("greedy", "celestial-rainbows")
    ended = [info for *_, infos in play(env, greedy, 150) for info in infos if info]
    assert len(ended) > 16
    assert [info["episode"]["r"] for info in ended] == [info["score"] for info in ended]
    assert max(info["score"] for info in ended) >= 2


def test_each_seat_gets_its_own_last_observation_and_the_next_games_mask():
    env = make_vec_env("bunny-bop", 1, seed=3, num_players=2, max_cycles=6)
    single = bunny_bop_v0.parallel_env(2, max_cycles=6)
    single.reset(seed=3)
    env.reset()
    for _ in range(6):
        observations, _, dones, infos = env.step(np.array([0, 0]))
        finals = single.step(dict.fromkeys(single.agents, 0))[0]
    assert dones.all()
    for seat, (agent, fresh) in enumerate(single.reset()[0].items()):
        assert infos[seat]["TimeLimit.truncated"] is True
        assert np.array_equal(infos[seat]["terminal_observation"], finals[agent]["observation"])
        assert np.array_equal(observations[seat], fresh["observation"])
        assert np.array_equal(env.action_masks()[seat], fresh["action_mask"])


def test_a_game_that_ends_by_its_rules_is_not_marked_truncated():
    env = make_vec_env("celestial-rainbows", 4, seed=0)
    greedy = load_policy("greedy", "celestial-rainbows")
    flags = [i["TimeLimit.truncated"] for *_, infos in play(env, greedy, 120) for i in infos if i]
    assert set(flags) == {False}


@pytest.mark.parametrize("others", [None, "random"])
def test_arrays_are_never_reused(others):
    env = make_vec_env("celestial-rainbows", 4, others=others, seed=0)
    greedy = load_policy("greedy", "celestial-rainbows")
    kept = [(step[:3], [array.copy() for array in step[:3]]) for step in play(env, greedy, 100)]
    for arrays, copies in kept:
        assert all(map(np.array_equal, arrays, copies))


def test_sb3s_seed_reaches_the_deals_once():
    env, single = make_vec_env("celestial-rainbows", 2), celestial_rainbows_v0.env()
    for seed in (env.seed(0)[1], None):
        single.reset(seed=seed)
        assert np.array_equal(env.reset()[1], single.last()[0]["observation"])


@pytest.mark.parametrize("others", [None, "greedy"])
def test_no_two_seeds_share_a_deal(others):
    deals = []
    for seed in range(3):
        made = make_vec_env("bunny-bop", 8, others=others, seed=seed)
        seeded = make_vec_env("bunny-bop", 8, others=others)
        seeded.seed(seed)
        assert np.array_equal(made.reset(), seeded.reset())
        deals += [made.batch.game(index).seed for index in range(8)]
    assert len(set(deals)) == 24


def test_games_without_a_position_keep_their_deal_and_later_deals_differ():
    position = celestial_rainbows_v0.Game(seed=7)
    env, plain = (make_vec_env("celestial-rainbows", 3, seed=1) for _ in range(2))
    env.set_options([{"position": position.to_dict()}, {}, {"position": position}])
    seen = env.reset()
    assert np.array_equal(seen[[0, 2]], [position.observe(0)["observation"]] * 2)
    assert np.array_equal(seen[1], plain.reset()[1])
    assert np.array_equal(env.reset(), plain.reset())


def test_the_seats_of_one_race_share_a_position():
    one, other = ({"position": bunny_bop_v0.Game(2, seed=seed).to_dict()} for seed in (1, 2))
    env = make_vec_env("bunny-bop", 2, num_players=2)
    env.set_options([one, one, {}, other])
    env.reset()
    decks = [game.to_dict()["players"] for game in env.get_attr("game")]
    assert decks == [each["position"]["players"] for each in (one, one, other, other)]
    for options, message in ([one, other, {}, {}], "seats of one game"), ([one], "or 4, not 1"):
        env.set_options(options)
        with pytest.raises(InputError, match=message):
            env.reset()


def test_what_the_games_cannot_do_one_by_one_is_refused():
    env = make_vec_env("bunny-bop", 2)
    for name in ("max_cycles", "options", "render_mode"):
        with pytest.raises(InputError, match="fixed once the games are made"):
            env.set_attr(name, 5)
    with pytest.raises(AttributeError, match="call reset on the VecEnv"):
        env.env_method("reset", indices=[0])
    with pytest.raises(InputError, match="give others="):
        make_vec_env("bunny-bop", 2, seat=0)


@pytest.mark.parametrize("others", [None, "greedy"])
def test_an_illegal_action_raises(others):
    env = make_vec_env("bunny-bop", 2, others=others)
    env.reset()
    with pytest.raises(IllegalMoveError, match=r"pile is empty.*masked=False"):
        env.step(np.full(env.num_envs, 2))


def test_an_untrained_reloaded_model_is_legal_on_every_evaluation_path(tmp_path):
    env = make_vec_env("celestial-rainbows", 4, seed=0, max_cycles=5)
    MaskablePPO("MlpPolicy", env, seed=0).save(tmp_path / "model.zip")
    model = MaskablePPO.load(tmp_path / "model.zip")
    assert len(evaluate_policy(model, env, 4, return_episode_rewards=True, warn=False)[0]) == 4
    export_policy(model, tmp_path / "w", "celestial-rainbows")
    through_torch, through_numpy = evaluate(
        "celestial-rainbows", [as_policy(model), tmp_path / "w"], games=30, max_cycles=5
    )
    assert np.array_equal(through_torch.scores, through_numpy.scores)


@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN])
def test_algorithms_without_masks_train_and_play_legally(algorithm):
    env = make_vec_env("celestial-rainbows", 4, masked=False, seed=0)
    settings = {DQN: {"buffer_size": 1000}, PPO: {"n_steps": 32, "n_epochs": 1}}.get(algorithm, {})
    model = algorithm("MlpPolicy", env, seed=0, **settings).learn(640)
    assert len(env.recent_scores) > 0  # the batch raises on any illegal action
    assert evaluate("celestial-rainbows", as_policy(model), games=4, max_cycles=5)[0].games == 4


def test_the_nearest_legal_action_wraps_round():
    masks = np.array([[0, 1, 0, 1, 0]] * 5)
    assert nearest_legal(np.arange(5), masks).tolist() == [1, 1, 3, 3, 1]
