"""An output's files appear all together or not at all."""

import errno
import os
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rainbow_envs import InputError
from rainbow_envs.support.outputs import check_writable, output, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, pipes and modes")
NAMES = ("index", "inner/table", "pictures/")
FILES = ("index", "inner/table", "pictures/one")


def write(folder, text, files=FILES):
    with output(folder, *NAMES, flag="--out") as drafts:
        for name in files:
            (drafts / name).parent.mkdir(exist_ok=True)
            (drafts / name).write_text(text)


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def before_each_rename(monkeypatch, act):
    replace, done = Path.replace, []

    def watched(source, destination):
        done.append(source)
        act(len(done))
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", watched)


def test_all_the_files_are_replaced_and_no_others(tmp_path):
    write(tmp_path, "old", [*FILES, "pictures/two"])
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, "new", [*FILES, "scratch"])
    assert contents(tmp_path) == dict.fromkeys(FILES, "new") | {"notes": "mine"}
    write(tmp_path, "newer", ["index"])
    assert contents(tmp_path) == {"index": "newer", "notes": "mine"}
    write(tmp_path, "nothing", [])
    assert contents(tmp_path) == {"index": "newer", "notes": "mine"}


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (OSError(errno.ENOSPC, "no room"), InputError, "write .*out: no room; .* another --out"),
        (FileNotFoundError(errno.ENOENT, "gone", "policy"), FileNotFoundError, "gone"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_failure_leaves_nothing(tmp_path, error, raised, message):
    def fail():
        with output(tmp_path / "new" / "out", *NAMES, flag="--out") as drafts:
            (drafts / "index").write_text("new")
            raise error

    with pytest.raises(raised, match=message):
        fail()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failing", range(1, 7))
def test_a_rename_that_fails_puts_everything_back(tmp_path, monkeypatch, failing):
    def deny(number):
        if number == failing:
            raise PermissionError(errno.EACCES, "held open")

    write(tmp_path, "old")
    before_each_rename(monkeypatch, deny)
    with pytest.raises(InputError, match="held open"):
        write(tmp_path, "new")
    assert contents(tmp_path) == dict.fromkeys(FILES, "old")


@posix_only  # Windows cannot copy a lock that is held
def test_a_kill_never_leaves_old_beside_new_and_the_next_command_tidies(tmp_path, monkeypatch):
    out, moments = tmp_path / "out", []
    write(out, "old")
    with monkeypatch.context() as patch:
        before_each_rename(patch, lambda n: moments.append(shutil.copytree(out, f"{out}{n}")))
        write(out, "new")
    assert len(moments) == 6
    for left in map(Path, moments):
        seen = {name: text for name, text in contents(left).items() if name in FILES}
        assert len(set(seen.values())) <= 1
        assert ("index" in seen) == (len(seen) == len(FILES))
        write(left, "next")
        assert contents(left) == dict.fromkeys(FILES, "next")


def test_ctrl_c_waits_for_the_last_rename(tmp_path, monkeypatch):
    write(tmp_path, "old")
    before_each_rename(monkeypatch, lambda n: n == 4 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "new")
    assert contents(tmp_path) == dict.fromkeys(FILES, "new")


def test_a_second_command_is_refused_the_same_files_only(tmp_path):
    with output(tmp_path, "other", "index") as drafts:
        (drafts / "index").write_text("first")
        with pytest.raises(InputError, match="index: another command is writing it"):
            write(tmp_path, "second")
        write_atomically(tmp_path / "notes", "second")
    assert contents(tmp_path) == {"index": "first", "notes": "second"}


@pytest.mark.parametrize(
    ("path", "reason"),
    [("", "it is a folder"), ("file/inner", ""), ("new/" + "x" * 300, ""), ("a\0", "null")],
)
def test_what_cannot_be_written_is_refused_before_the_work(tmp_path, path, reason):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=f"cannot write .*{reason}.*another --out"):
        check_writable(tmp_path / path, "--out")
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]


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
