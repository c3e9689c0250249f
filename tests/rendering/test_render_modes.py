"""`render_mode` on the environments."""

import copy
import pickle
import subprocess
import sys
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest
from pettingzoo.test import render_test

from rainbow_envs import InputError, bunny_bop_v0, celestial_rainbows_v0
from rainbow_envs.render.painting import pixels, pygame

each_game = pytest.mark.parametrize("game", [celestial_rainbows_v0, bunny_bop_v0])


def advance(env):
    """The first legal action, which always changes the table."""
    env.step(
        {agent: env.game.observe(n)["action_mask"].argmax() for n, agent in enumerate(env.agents)}
    )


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
    window = env._renderer._window._window
    shown = pygame.surfarray.array3d(window.get_surface()).swapaxes(0, 1)
    assert np.array_equal(shown, pixels(env.game.to_picture()))
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=window))
    advance(env)
    advance(env)
    assert env._renderer._window._window is None
    env.close()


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
    # MoviePy only encodes the frames, and installing it would hold Pillow back.
    encoder = Mock()
    for name in ("moviepy", "moviepy.video.io.ImageSequenceClip"):
        monkeypatch.setitem(sys.modules, name, encoder)
    env = gymnasium.make(env_id, render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "videos"))
    _, info = env.reset(seed=0)
    for _ in range(3):
        *_, info = env.step(info["action_mask"].argmax())
    frame = env.render()
    env.close()
    (frames,) = encoder.ImageSequenceClip.call_args.args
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


def test_importing_a_game_loads_no_drawing_library():
    code = (
        "import sys; from rainbow_envs import bunny_bop_v0, celestial_rainbows_v0;"
        "print({'pygame', 'PIL', 'rich', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
