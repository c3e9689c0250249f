"""A seed goes with a copy. Without one, each copy deals games of its own."""

import copy
import pickle

import gymnasium
import pytest

from helpers.envs import CELESTIAL, GYMNASIUM_IDS, MODULES

MAKERS = {
    "aec": MODULES[CELESTIAL].env,
    "parallel": MODULES[CELESTIAL].parallel_env,
    "gymnasium": lambda: gymnasium.make(GYMNASIUM_IDS[CELESTIAL]),
    "vector": lambda: gymnasium.make_vec(GYMNASIUM_IDS[CELESTIAL], 2),
}


@pytest.mark.parametrize("api", MAKERS)
@pytest.mark.parametrize("copier", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(("seed", "deals"), [(None, 4), (0, 1)])
def test_the_next_deal(api, copier, seed, deals):
    env = MAKERS[api]()
    env.reset(seed=seed)
    env.reset()
    copies = [env, *(copier(env) for _ in range(3))]
    assert len({each.state().tobytes() for each in copies}) == 1
    for each in copies:
        each.reset()
    assert len({each.state().tobytes() for each in copies}) == deals
