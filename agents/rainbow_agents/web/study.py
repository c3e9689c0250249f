"""A study with people: its folder, its participants, and the order of their games."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from rainbow_agents.loading import label
from rainbow_agents.policies.label import caveats_of
from rainbow_agents.policies.text import TextPolicy
from rainbow_agents.policies.translation import unwrapped
from rainbow_agents.watching.autosave import Autosave
from rainbow_agents.watching.lineup import Lineup, default_policy
from rainbow_agents.watching.terminal import MAX_PACE
from rainbow_agents.web import limits
from rainbow_agents.web.series import Host, Series, digest, new_key
from rainbow_envs import InputError, Policy, Replay
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.rng import MAX_SEED, checked_seed, derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import members_of
from rainbow_envs.support import checks
from rainbow_envs.support.files import parse_json, read_text
from rainbow_envs.support.outputs import explaining_failure, write_atomically

FORMAT, VERSION = "rainbow-study-with-people", 1
PLAN, PARTICIPANTS, GAMES = "study.json", "participants", "games"
MAX_GAMES = 100
_CODE_LENGTH = 10


@dataclass(frozen=True)
class Plan:
    """What `study.json` holds."""

    game: str
    options: dict[str, Any]
    policies: list[str]
    cheating: list[str]  # those of them that see hidden cards
    caveats: dict[str, list[str]]  # that each one's figures must carry
    seat: int
    games: int  # for each participant with each policy
    pace: float
    seed: int
    invitation: str

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / PLAN
        written = parse_json(read_text(path), str(path))
        try:
            keys = checks.with_plain_keys(written, "the study")
            checks.choice(keys.get("format"), "format", (FORMAT,))
            checks.format_version(keys.get("version"), "the study", VERSION)
            checks.table(keys, "the study", ("format", "version", *cls.__annotations__))
            spec = find_game(keys["game"])
            options = spec.options_type.from_dict(keys["options"])
            policies = _texts(keys["policies"], "policies", 1)
            caveats = keys["caveats"]
            if not isinstance(caveats, dict) or list(caveats) != policies:
                raise InputError("caveats must have a list for each of the policies")
            return cls(
                game=spec.id,
                options=json.loads(json.dumps(options.to_dict())),
                policies=policies,
                cheating=_texts(keys["cheating"], "cheating"),
                caveats={name: _texts(own, "caveats") for name, own in caveats.items()},
                seat=checks.whole_number(keys["seat"], "seat", 0, options.num_players - 1),
                games=checks.whole_number(keys["games"], "games", 1, MAX_GAMES),
                pace=checks.number(keys["pace"], "pace", 0, MAX_PACE),
                seed=checks.whole_number(keys["seed"], "seed", 0, MAX_SEED),
                invitation=str(keys["invitation"]),
            )
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, folder: Path) -> None:
        keys = {"format": FORMAT, "version": VERSION} | asdict(self)
        write_atomically(folder / PLAN, json.dumps(keys, indent=2) + "\n")

    def order(self, participant: int) -> list[int]:
        """The policy of each of a participant's games."""
        orders = balanced_orders(len(self.policies))
        return orders[participant % len(orders)] * self.games


def _texts(value: object, field: str, fewest: int = 0) -> list[str]:
    return list(map(str, checks.items(value, field, fewest, 1000)))


def _cheats(policy: Policy) -> bool:
    return any(getattr(member, "cheats", False) for member in members_of(policy))


def _caveats(name: str, policy: Policy, options: BaseOptions) -> Iterator[str]:
    yield from (f"{name} {caveat}." for caveat in caveats_of(policy, options))
    if _cheats(policy):
        yield f"{name} sees hidden cards."
    if isinstance(unwrapped(policy), TextPolicy):
        yield f"A random move stands in for any reply of {name} that was unreadable or illegal."


def balanced_orders(count: int) -> list[list[int]]:
    """Williams's design: each comes equally often in each place, and after each other one."""
    first = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(count)]
    orders = [[(each + shift) % count for each in first] for shift in range(count)]
    return orders + [order[::-1] for order in orders] if count % 2 else orders


def game_path(folder: Path, code: str, number: int) -> Path:
    return folder / GAMES / f"{code}-{number}.jsonl"


def read_participant(path: Path) -> dict[str, Any]:
    keys = checks.table(parse_json(read_text(path), str(path)), str(path), ("number", "link"))
    checks.whole_number(keys["number"], f"{path}: number", 0, limits.MAX_PARTICIPANTS)
    return keys


class Study(Host):
    """Each of `names` fills all the other seats in turn. An existing folder is continued."""

    def __init__(
        self,
        folder: Path,
        spec: GameSpec,
        options: BaseOptions,
        names: Sequence[str],
        seat: int,
        games: int | None,
        pace: float,
        seed: int | None,
    ) -> None:
        names = names or [default_policy(spec, options)]
        if len(set(names)) < len(names):
            raise InputError("a study names each policy once; --games repeats them")
        self.folder, self._has_seed = folder, seed is not None
        self.lineups = [Lineup(spec, options, [name], [seat]) for name in names]
        named = {
            label(name, policy): policy
            for each in self.lineups
            for name, policy in each.policies.items()
        }
        self.plan = Plan(
            game=spec.id,
            options=json.loads(json.dumps(options.to_dict())),
            policies=list(named),
            cheating=[name for name, policy in named.items() if _cheats(policy)],
            caveats={name: list(_caveats(name, policy, options)) for name, policy in named.items()},
            seat=seat,
            games=checks.whole_number(1 if games is None else games, "--games", 1, MAX_GAMES),
            pace=pace,
            seed=checked_seed(seed),
            invitation=new_key(),
        )

    @contextmanager
    def opened(self) -> Iterator[dict[str, str]]:
        lock = FileLock(self.folder / ".lock", blocking=False)
        with explaining_failure(self.folder, "--study"):
            is_new = not (self.folder / PLAN).exists()
            if is_new and any(self.folder.glob("[!.]*")):
                raise InputError("it holds other files, and no study")
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise InputError("another server is running this study") from None
            if is_new:
                self.plan.save(self.folder)
        try:
            self._go_on_with(Plan.load(self.folder))
            joined = map(read_participant, (self.folder / PARTICIPANTS).glob("*.json"))
            self._joined = max((each["number"] + 1 for each in joined), default=0)
            yield {"Invitation": f"/join/{self.plan.invitation}"}
        finally:
            lock.release()

    def _go_on_with(self, stored: Plan) -> None:
        seed = self.plan.seed if self._has_seed else stored.seed
        for key, value in asdict(
            replace(self.plan, seed=seed, invitation=stored.invitation)
        ).items():
            if value != getattr(stored, key):
                raise InputError(
                    f"{self.folder} holds a study with {key}={getattr(stored, key)}, not {value}; "
                    "repeat its command to go on, or choose another --study"
                )
        self.plan = stored

    def is_invitation(self, key: str) -> bool:
        return digest(key) == digest(self.plan.invitation)

    def admit(self, key: str) -> None:
        if self._joined >= limits.MAX_PARTICIPANTS:
            raise InputError(f"a study takes up to {limits.MAX_PARTICIPANTS:,} participants")
        if (path := self._participant_file(key)).exists():
            raise InputError(f"a visitor drew the code {path.stem}, which is taken")
        with explaining_failure(path, "--study"):
            write_atomically(path, json.dumps({"number": self._joined, "link": digest(key)}) + "\n")
        self._joined += 1

    def seat_for(self, key: str) -> tuple[Series, int] | None:
        path = self._participant_file(key)
        if path.exists() and (participant := read_participant(path))["link"] == digest(key):
            return _Visit(self, path.stem, participant["number"]), self.plan.seat
        return None

    def _participant_file(self, key: str) -> Path:
        return self.folder / PARTICIPANTS / f"{digest(key)[:_CODE_LENGTH].upper()}.json"


class _Visit(Series):
    """One participant's games. All that it knows of the earlier ones is in their files."""

    code: str

    def __init__(self, study: Study, code: str, participant: int) -> None:
        self._study, self._participant = study, participant
        self._order = study.plan.order(participant)
        self.code, self.total = code, len(self._order)
        self.people, self.pace = [study.plan.seat], study.plan.pace

    def deal(self) -> Autosave:
        study, number = self._study, self.number + 1
        while (path := game_path(study.folder, self.code, number)).exists():
            begun = Replay.load(path)
            if number == self.total or not ("failed" in begun.notes or begun.final().is_over):
                break
            number += 1
        policy, seed = (
            self._order[number - 1],
            derive_seed(study.plan.seed, self._participant, number),
        )
        game = Autosave(study.lineups[policy].deal(seed, copies=True), path, "--study")
        if path.exists():
            game.live.resume(begun)
        else:
            game.live.replay.notes |= {
                "participant": self.code,
                "policy": study.plan.policies[policy],
            }
            game.claim()
        self.number = number
        return game
