"""Files are read as they were saved, and within their limits."""

import os
import tracemalloc

import pytest

from rainbow_envs import InputError, Replay, bunny_bop_v0
from rainbow_envs.core import replay
from rainbow_envs.core.options import MAX_CYCLES
from rainbow_envs.core.record import MAX_PLAYERS
from rainbow_envs.support import shell
from rainbow_envs.support.files import read_bytes, read_text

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


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    (tmp_path / "file").write_bytes(bytes(9 << 20))
    tracemalloc.start()
    with pytest.raises(InputError, match="larger than the limit of 8 MB"):
        read_bytes(tmp_path / "file", 8 << 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/zero")
def test_an_endless_device_is_read_only_up_to_the_limit():
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes("/dev/zero", 2 << 20)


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
