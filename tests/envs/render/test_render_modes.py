"""`render_mode` on the environments."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest
from pettingzoo.test import render_test

from helpers.wrappers import fake_video_encoder
from rainbow_envs import InputError, bunny_bop_v0, celestial_rainbows_v0
from rainbow_envs.render.painting import pixels, pygame

pytestmark = pytest.mark.usefixtures("no_display")

each_game = pytest.mark.parametrize("game", [celestial_rainbows_v0, bunny_bop_v0])


def advance(env):
    """The first legal action, which always changes the table."""
    env.step(
        {agent: env.game.observe(n)["action_mask"].argmax() for n, agent in enumerate(env.agents)}
    )


def live_env(seed=0):
    env = bunny_bop_v0.parallel_env(render_mode="human")
    env.reset(seed=seed)
    return env


def window_of(env):
    return env._renderer._window._window


def shows(window, game):
    shown = pygame.surfarray.array3d(window.get_surface()).swapaxes(0, 1)
    return np.array_equal(shown, pixels(game.to_picture()))


@each_game
def test_pettingzoos_render_test(game):
    render_test(game.env)


@each_game
def test_frames_have_content_follow_the_game_and_leave_it_alone(game):
    env = game.parallel_env(render_mode="rgb_array", render_seat=1)
    env.reset(seed=0)
    before, first = env.game.to_dict(), env.render()
    kept = first.copy()
    assert env.game.to_dict() == before  # the generator's state included
    advance(env)
    second = env.render()
    assert first.std() > 10
    assert np.array_equal(first, kept)
    assert first.shape == second.shape
    assert not np.array_equal(first, second)
    assert np.array_equal(second, pixels(env.game.to_picture(1)))
    assert not np.array_equal(second, pixels(env.game.to_picture()))


def test_painting_survives_a_program_that_quits_pygame():
    game = bunny_bop_v0.Game(seed=0)
    before = pixels(game.to_picture(names=["before"]))
    pygame.quit()
    pygame.init()
    assert not np.array_equal(before, pixels(game.to_picture(names=["after"])))


def test_channels_are_red_green_blue():
    env = bunny_bop_v0.parallel_env(render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render()[0, 0].tolist() == [0x14, 0x16, 0x2B]


@each_game
def test_ansi_is_colored_unless_no_color_is_set(game, monkeypatch):
    env = game.env(render_mode="ansi")
    env.reset(seed=0)
    assert "\x1b[38;5;" in env.render()
    monkeypatch.setenv("NO_COLOR", "1")
    assert env.render() == str(env.unwrapped.game)


def test_the_window_follows_the_game_until_it_is_closed():
    env = celestial_rainbows_v0.parallel_env(render_mode="human")
    env.reset(seed=0)
    advance(env)
    assert shows(window_of(env), env.game)
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=window_of(env)))
    advance(env)
    advance(env)
    assert window_of(env) is None
    env.close()


def test_the_window_opens_again_after_another_env_has_closed():
    env = live_env()
    other = gymnasium.make("CartPole-v1", render_mode="human")
    other.reset()
    other.close()
    env.reset(seed=1)
    assert shows(window_of(env), env.game)
    env.close()


@pytest.mark.parametrize("stop", [pygame.quit, pygame.display.quit], ids=["all", "display"])
@pytest.mark.parametrize("call", [advance, lambda env: env.close()], ids=["step", "close"])
def test_a_lost_window_is_not_mistaken_for_a_later_one(stop, call):
    stop()
    env = live_env()
    stop()
    later, theirs = live_env(seed=1), pygame.Window("theirs")
    handle = window_of(later)
    call(env)
    env.close()
    assert shows(handle, later.game)
    assert theirs.title == "theirs"
    theirs.destroy()
    later.close()


def test_a_dismissal_closes_only_that_window_and_not_the_next_with_its_number():
    pygame.quit()
    first, second = live_env(), live_env()
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=window_of(first)))
    advance(second)
    assert (window_of(first), shows(window_of(second), second.game)) == (None, True)
    pygame.quit()
    advance(second)
    assert shows(window_of(second), second.game)
    second.close()


def test_a_program_with_its_own_display_keeps_its_events():
    env = live_env()
    pygame.display.set_mode((8, 8))
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_a))
    advance(env)
    assert [event.key for event in pygame.event.get(pygame.KEYDOWN)] == [pygame.K_a]
    env.close()
    pygame.quit()


def test_on_macos_only_the_main_thread_touches_a_window(monkeypatch):
    monkeypatch.setattr("rainbow_envs.render.window.sys", Mock(platform="darwin"))
    env = live_env()
    handle, before = window_of(env), env.game.clone()
    with ThreadPoolExecutor(1) as thread:
        with pytest.warns(UserWarning, match="main thread"):
            thread.submit(advance, env).result()
        with pytest.warns(UserWarning, match="main thread"):
            assert window_of(thread.submit(live_env).result()) is None
        thread.submit(env.close).result()
    assert shows(handle, before)


def test_a_vector_envs_window_follows_its_first_game():
    envs = gymnasium.make_vec("rainbow/BunnyBop-v0", 3, render_mode="human")
    envs.reset(seed=0)
    envs.step(np.zeros(3, int))
    assert shows(envs._seats.renderer._window._window, envs._seats.batch.game(0))
    assert envs.render() == (None,) * 3
    envs.close()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_an_env_with_a_window_can_be_copied(duplicate):
    env = bunny_bop_v0.parallel_env(render_mode="human")
    env.reset(seed=0)
    twin = duplicate(env)
    advance(env)
    env.close()
    advance(twin)
    assert twin.game.to_dict() == env.game.to_dict()
    twin.close()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_human_mode_says_so_when_there_is_no_display(monkeypatch):
    pygame.quit()
    monkeypatch.delenv("SDL_VIDEODRIVER")
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    env = bunny_bop_v0.parallel_env(render_mode="human")
    with pytest.warns(UserWarning, match="no display"):
        env.reset(seed=0)
    advance(env)
    env.close()


@pytest.mark.parametrize("env_id", ["rainbow/CelestialRainbows-v0", "rainbow/BunnyBop-v0"])
def test_record_video_gets_every_frame(env_id, tmp_path, monkeypatch):
    encoded = fake_video_encoder(monkeypatch)
    env = gymnasium.make(env_id, render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "videos"))
    _, info = env.reset(seed=0)
    for _ in range(3):
        *_, info = env.step(info["action_mask"].argmax())
    frame = env.render()
    env.close()
    frames = encoded()
    assert len({each.tobytes() for each in frames}) == 4
    assert np.array_equal(frames[-1], frame)
    assert frame.shape[0] % 16 == frame.shape[1] % 16 == 0  # or encoders would rescale it


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"render_mode": "rgb"}, "render_mode"), ({"render_seat": 4}, "render_seat .* 0 to 3")],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        bunny_bop_v0.env(**settings)


def test_a_seat_with_nothing_to_draw_says_so():
    with pytest.warns(UserWarning, match="render_seat has no effect"):
        celestial_rainbows_v0.env(render_seat=0)


def test_importing_a_game_loads_no_drawing_library():
    code = (
        "import sys; from rainbow_envs import bunny_bop_v0, celestial_rainbows_v0;"
        "print({'pygame', 'PIL', 'rich', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8") == "set()\n"
