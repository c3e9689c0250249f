"""The one way to write an output, so that its files appear all together or not at all."""

import errno
import os
import shutil
import stat
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike, as_path
from rainbow_envs.support.signals import deferring_signals

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_WAIT_SECONDS = 60  # for another writer of the same file

_Explaining = Callable[[Path], AbstractContextManager[None]]


def output(folder: PathLike, *names: str, flag: str = "path") -> AbstractContextManager[Path]:
    """Enter it before the work, and write the files `names` in the folder of drafts that it gives.

    As the block ends they appear in `folder` together. If it raises, or writes none of them,
    nothing changes. Otherwise the old file of a name that it left out is removed, and any draft
    of another name is dropped. A name that ends in "/" is a folder, and is replaced whole.
    As with `open`, a link is followed, a file keeps its mode, and a pipe or device is written to.

    What cannot be written, or is being written by another command, is refused on entering. That
    and a full disk give an `InputError`, which tells the user to change `flag`.

    One file is replaced in one step. Of several, all the old ones leave before a new one arrives,
    and the first name leaves first and arrives last. So a kill between two renames leaves some
    files missing, but never old beside new. After any kill, hidden `.partial` folders hold the
    rest, until the next command that writes those names clears them.
    """
    return _output(as_path(folder), names, partial(explaining_failure, flag=flag), wait=0)


@contextmanager
def draft_of(path: PathLike) -> Iterator[Path]:
    """`output` for one file, quickly written. Writers take turns, and a failure is an `OSError`."""
    path = as_path(path)
    with _output(path.parent, [path.name], lambda _: nullcontext(), _WAIT_SECONDS) as drafts:
        yield drafts / path.name


def write_atomically(path: PathLike, content: str | bytes) -> None:
    with draft_of(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def check_writable(path: Path, flag: str) -> None:
    """Refuse a path that could not be written later. Nothing is changed or left behind."""
    with output(path.parent, path.name, flag=flag):
        pass


@contextmanager
def explaining_failure(path: Path, flag: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        if isinstance(error, NotADirectoryError):
            reason = "a file stands where a folder is needed"
        raise InputError(f"cannot write {path}: {reason}; choose another {flag}") from None


def unused_folder(name: str) -> Path:
    """Under `runs`, with the time, and a number if this second already has one."""
    stamped = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{stamped}-{n}" if n > 1 else stamped) for n in count(1))
    return next(path for path in paths if not path.exists())


@dataclass(frozen=True)
class _Claim:
    """The sole right to replace `target`, with a hidden folder on the same disk."""

    target: Path
    workspace: Path
    is_stream: bool = False

    @property
    def new(self) -> Path:
        return self.workspace / "new"

    def prepare(self, draft: Path) -> None:
        """Do all that can run out of room, so that only renames are left."""
        if self.is_stream:
            with draft.open("rb") as source, self.target.open("wb") as stream:
                shutil.copyfileobj(source, stream)
            return
        _refuse_if_protected(self.target, draft.is_dir())  # again, since the work may take hours
        shutil.move(draft, self.new)  # a link may lead to another disk
        for path in filter(Path.is_file, [self.new, *self.new.rglob("*")]):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        if self.target.exists():
            shutil.copymode(self.target, self.new)


@contextmanager
def _output(
    folder: Path, names: Sequence[str], explaining: _Explaining, wait: float
) -> Iterator[Path]:
    with ExitStack() as held:
        claims = {}
        for name in dict.fromkeys(names):
            with explaining(folder / name):
                claims[name] = held.enter_context(_claim(folder / name, name.endswith("/"), wait))
                drafts = claims[names[0]].workspace / "drafts"
                (drafts / name).parent.mkdir(parents=True, exist_ok=True)
        whole = folder / names[0] if len(names) == 1 else folder
        try:
            yield drafts
        except OSError as error:
            if error.errno in _NO_ROOM or str(drafts) in str(error.filename):
                with explaining(whole):
                    raise
            raise  # the work failed, and not the writing
        if written := [name for name in claims if (drafts / name).exists()]:
            for name in written:
                with explaining(folder / name):
                    claims[name].prepare(drafts / name)
            with explaining(whole):
                _swap([claim for claim in claims.values() if not claim.is_stream])


def _swap(claims: list[_Claim]) -> None:
    if len(claims) == 1 and claims[0].new.is_file():
        claims[0].new.replace(claims[0].target)
        return
    leaving = [(claim.target, claim.workspace / "old") for claim in claims]
    arriving = [(claim.new, claim.target) for claim in reversed(claims)]
    with deferring_signals(), ExitStack() as undoing:
        for source, destination in leaving + arriving:
            if source.exists():
                source.replace(destination)
                undoing.callback(destination.replace, source)
        undoing.pop_all()


@contextmanager
def _claim(path: Path, is_folder: bool, wait: float) -> Iterator[_Claim]:
    if _refuse_if_protected(path, is_folder) not in (None, stat.S_IFREG, stat.S_IFDIR):
        with tempfile.TemporaryDirectory() as elsewhere:
            yield _Claim(path, Path(elsewhere), is_stream=True)
        return
    target = Path(os.path.realpath(path))
    hidden = f".{target.name[:40]}-{zlib.crc32(os.fsencode(target.name)):08x}"
    workspace = target.with_name(f"{hidden}.partial")
    with ExitStack() as undoing:
        for folder in reversed(target.parents):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                undoing.callback(_remove_if_possible, folder.rmdir)
        undoing.enter_context(_locked(target.with_name(f"{hidden}.lock"), wait))
        shutil.rmtree(workspace, ignore_errors=True)  # what a killed command left
        undoing.callback(shutil.rmtree, workspace, ignore_errors=True)
        workspace.mkdir(0o700 if os.name == "posix" else 0o777)  # Windows' files would inherit it
        (workspace / target.name).mkdir()  # the disk may not allow this name
        (workspace / target.name).rmdir()
        yield _Claim(target, workspace)


def _refuse_if_protected(path: Path, is_folder: bool) -> int | None:
    """Give the kind of file that is there, if any."""
    try:
        kind = stat.S_IFMT(path.stat().st_mode)
    except FileNotFoundError:
        return None
    if (kind == stat.S_IFDIR) != is_folder:
        code, reason = (errno.ENOTDIR, "a file") if is_folder else (errno.EISDIR, "a folder")
        raise OSError(code, f"it is {reason}", os.fspath(path))
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "it is read-only", os.fspath(path))
    return kind


@contextmanager
def _locked(path: Path, wait: float) -> Iterator[None]:
    """The system frees the lock when its process dies, however it dies."""
    import filelock  # slow to import, and most programs write nothing

    try:
        lock = filelock.FileLock(path).acquire(timeout=wait)
    except filelock.Timeout:
        raise OSError(errno.EBUSY, "another command is writing it", os.fspath(path)) from None
    with lock:
        try:
            yield
        finally:
            _remove_if_possible(path.unlink)


def _remove_if_possible(remove: Callable[[], None]) -> None:
    with suppress(OSError):  # another command may have begun to use it
        remove()
