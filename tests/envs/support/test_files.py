"""Reading and writing files harms nothing else, and misreads nothing."""

import os
import stat
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from rainbow_envs import InputError, Replay, bunny_bop_v0
from rainbow_envs.core import replay
from rainbow_envs.core.options import MAX_CYCLES
from rainbow_envs.core.record import MAX_PLAYERS
from rainbow_envs.support import shell
from rainbow_envs.support.files import read_bytes, read_text
from rainbow_envs.support.outputs import write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, pipes and modes")
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_text_is_read_as_it_was_written(tmp_path, encoding):
    words = ["", "½", "—", "à é è", "“x”", "€", "é" * 20]
    for word in words + ["λ=0.9", "日本語", "🙂"] * (encoding in UNICODE):
        for text in (f"# {word}\na=1\n", "a=1\n" * 60_000 * (word == "€") + f"{{}}#{word} \n"):
            (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode(encoding))
            assert read_text(tmp_path / "file") == text


def test_reading_takes_the_memory_of_the_file_and_not_of_the_limit(tmp_path):
    (tmp_path / "file").write_bytes(bytes(8000))
    tracemalloc.start()
    assert len(read_bytes(tmp_path / "file", 512 << 20)) == 8000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20


def test_the_limit_is_exact(tmp_path):
    (tmp_path / "file").write_bytes(bytes(2 << 20))
    assert len(read_bytes(tmp_path / "file", 2 << 20)) == 2 << 20
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes(tmp_path / "file", (2 << 20) - 1)


@posix_only
def test_a_link_is_followed_and_a_mode_is_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_atomically(link, "new")
    assert link.is_symlink()
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (b"new", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, real]


@posix_only
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        heard = pool.submit((tmp_path / "pipe").read_bytes)
        write_atomically(tmp_path / "pipe", "through")
    assert heard.result() == b"through"
    assert (tmp_path / "pipe").is_fifo()


def test_a_read_only_file_is_left_alone(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # a mode would not stop an administrator
    with pytest.raises(PermissionError):
        write_atomically(tmp_path / "file", "new")
    assert (tmp_path / "file").read_bytes() == b"old"


@posix_only
def test_writers_that_race_leave_one_whole_file(tmp_path):
    path, contents = tmp_path / ("x" * 255), [bytes([n]) * 50_000 * n for n in range(1, 9)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_atomically, [path] * 8, contents))
    assert path.read_bytes() in contents


def test_a_replay_that_is_saved_can_be_loaded(tmp_path, monkeypatch):
    longest_turn = 2 * len('{"move": "swap down:violet row4:indigo"}\n')
    assert MAX_CYCLES * MAX_PLAYERS * longest_turn < replay.MAX_REPLAY_BYTES
    monkeypatch.setattr(replay, "MAX_REPLAY_BYTES", 1 << 20)
    with pytest.raises(InputError, match="shorten its notes"):
        Replay(bunny_bop_v0.Game(), notes={"text": "x" * (1 << 20)}).save(tmp_path / "replay")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("platform", "expected"),
    [("linux", r"""'C:\a.txt' 'it'"'"'s $x'"""), ("win32", r"C:\a.txt 'it''s $x'")],
)
def test_commands_are_quoted_for_the_systems_shell(monkeypatch, platform, expected):
    with monkeypatch.context() as patch:
        patch.setattr(shell.sys, "platform", platform)
        command = shell.quoted([r"C:\a.txt", "it's $x"])
    assert command == expected
