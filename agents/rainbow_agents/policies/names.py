"""Runs as folders: their policies, and the patterns and folders that name several."""

import glob
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from rainbow_agents.networks.tensors import read_header
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import read_text

RUN_POLICY = "policy.safetensors"  # in a run folder
RUN_CONFIG, RUN_CHECKPOINT = "config.toml", "checkpoint.safetensors"
RUN_KEPT = "checkpoints"  # a folder of policies from along the way
_SUFFIXES = (".safetensors", ".onnx")
_WILDCARD = re.compile(r"[*?[]")


def policy_file(path: Path) -> Path:
    """A run folder stands for the policy that it keeps."""
    return path / RUN_POLICY if path.is_dir() else path


def run_holding(path: Path) -> Path | None:
    """The run folder that this is, or whose policy or kept checkpoint it is."""
    folder = policy_file(path).parent
    if folder.name == RUN_KEPT and _is_run(folder.parent):
        return folder.parent
    return folder if policy_file(path).name == RUN_POLICY else None


def unfinished(path: Path) -> tuple[str, ...]:
    """A caveat, if this is the policy of a run that has some of its budget left."""
    file = policy_file(path)
    if file.name == RUN_POLICY:
        with suppress(InputError, LookupError, TypeError, ValueError):  # it need not be in a run
            header = read_header(file.with_name(RUN_CHECKPOINT))
            done, config = header["run"], header.get("config")
            config = config or tomllib.loads(read_text(file.with_name(RUN_CONFIG)))  # version 1
            unit = "steps" if "steps" in config else "minutes"
            spent = done["steps"] if unit == "steps" else done["seconds"] / 60
            if spent < config[unit]:
                share = f"{round(spent, 2):,} of {config[unit]:,} {unit}"
                return (f"is from an unfinished run ({share})",)
    return ()


def looks_like_a_path(name: str) -> bool:
    return "/" in name or os.sep in name or name.lower().endswith(_SUFFIXES)


def exists(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111 - never raises


def split_budget(name: str) -> tuple[str, str]:
    """`runs/mine@2` as its path or pattern, and `@2`. A path may have an `@` of its own."""
    path, mark, budget = name.rpartition("@")
    is_whole = exists(name) or (_WILDCARD.search(name) and _matches(name))
    has_budget = not is_whole and not looks_like_a_path(budget)
    is_split = has_budget and (exists(path) or _WILDCARD.search(path))
    return (path, mark + budget) if is_split else (name, "")


def paths_in(name: str) -> list[str] | None:
    """The members of a pattern or a folder, in natural order. `None` if it is neither."""
    if exists(name):
        path = Path(name).expanduser()
        if not path.is_dir() or _is_run(path):
            return None
        found = _members(path)
        fault = f"{path} has no {RUN_POLICY}: name the folder that rainbow train wrote"
    elif _WILDCARD.search(name):
        found = [member for match in _matches(name) for member in _members(match)]
        fault = f"{name} matches no run, weights file or ONNX file"
    else:
        return None
    if not found:
        raise InputError(fault)
    # `**` can find both a run and its file.
    distinct = {policy_file(path): str(path) for path in reversed(found)}
    return sorted(distinct.values(), key=_natural)


def _matches(pattern: str) -> list[Path]:
    """A folder that exists is itself, whatever its name holds."""
    whole = Path(os.path.expanduser(pattern))  # noqa: PTH111 - never raises
    root = next(filter(os.path.isdir, whole.parents), Path())
    # Unlike Path.glob, this leaves out hidden files, such as the drafts of a run in progress.
    found = glob.glob(str(whole.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return sorted(root / match for match in found)


def _members(path: Path) -> list[Path]:
    """A folder's runs, or if it has none its networks: an export beside them is no further run."""
    inside = path.iterdir() if path.is_dir() and not _is_run(path) else [path]
    found = [each for each in inside if not each.name.startswith(".") and _is_policy(each)]
    return [each for each in found if each.is_dir()] or found


def _is_policy(path: Path) -> bool:
    if path.is_dir():
        return _is_run(path)
    return path.suffix.lower() in _SUFFIXES and path.name != RUN_CHECKPOINT


def _is_run(folder: Path) -> bool:
    """One with no policy yet counts, so that it is refused, and not left out in silence."""
    return any((folder / file).exists() for file in (RUN_POLICY, RUN_CHECKPOINT))


def _natural(name: str) -> list[int | str]:
    """seed-2 comes before seed-10."""
    parts = re.split(r"(\d+)", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
