"""Left to itself, an evaluation starts workers only where they pay, and never waits for them."""

import multiprocessing
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
import threadpoolctl

from rainbow_agents import benchmark, cross_play, evaluate, load_policy
from rainbow_agents.evaluation import runners
from rainbow_agents.evaluation.matches import Match, Player
from rainbow_agents.evaluation.runners import LocalRunner
from rainbow_agents.workers import pool
from rainbow_envs import InputError, bunny_bop_v1


def first_legal(observations, masks):
    return masks.argmax(axis=1)


class Machine:
    """Two cores on which no game is played: a chunk only moves the clocks, by what it is given."""

    def __init__(self, monkeypatch):
        self.worked = self.waited = 0.0
        self.stretch, self.ready_after = 1, 0  # chunks played here
        self.here, self.there, self.auditions = [], [], []
        monkeypatch.setattr(runners, "time", SimpleNamespace(thread_time=lambda: self.worked))
        monkeypatch.setattr(runners, "clock_without_compiling", lambda: self.waited)
        monkeypatch.setattr(runners, "play_chunk", self.play)
        monkeypatch.setattr(pool, "available_cores", lambda: 2)
        monkeypatch.setattr(multiprocessing, "parent_process", lambda: None)
        monkeypatch.setattr(pool.Workers, "submit", lambda _, *task: self.submit(*task))

    def play(self, match, chunk):
        self.here.append(chunk.start)
        self.worked += self.seconds[chunk.start]
        self.waited += self.seconds[chunk.start] * self.stretch
        return SimpleNamespace(checksum=0)

    def submit(self, function, packed, what):
        task = Future()
        task.set_result("")
        if isinstance(what, range):
            self.there.append(what.start)
        else:
            self.auditions.append(self.here[-1])
            task.done = lambda: len(self.here) >= self.ready_after
        return task

    def run(self, *matches):
        """Each match is a policy, and then the seconds of each of its chunks."""
        tasks, self.seconds = [], []
        for policy, seconds in matches:
            player = Player(
                "", load_policy(policy, "bunny_bop_v1") if type(policy) is str else policy
            )
            match = Match(bunny_bop_v1.SPEC, bunny_bop_v1.Options(), player, None, 1, "")
            tasks += [(match, range(len(tasks) + n, 1000)) for n in range(len(seconds))]
            self.seconds += seconds
        assert len(list(LocalRunner()(tasks))) == len(tasks)
        assert sorted(self.here + self.there) == list(range(len(tasks)))


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


@pytest.mark.parametrize(
    ("stretch", "matches"),
    [
        pytest.param(1, [("random", [0.5] * 20)], id="little work"),
        pytest.param(5, [("random", [0.5] * 20)], id="little work on a busy machine"),
        pytest.param(1, [("random", [9] + [0.1] * 7), ("greedy", [9] + [0.1] * 7)], id="loading"),
        pytest.param(
            0.01, [("random", [9]), ("greedy", [9]), ("heuristic", [9] * 4)], id="compiling"
        ),
        pytest.param(
            1, [("random", [0.1]), ("greedy", [2] * 3), ("random", [0.1] * 30)], id="a slow match"
        ),
        pytest.param(1, [("random", [60] * 3)], id="one chunk left"),
        pytest.param(1, [(first_legal, [60] * 4)], id="an audition takes what they save"),
    ],
)
def test_no_worker_starts_for_work_that_would_not_repay_it(machine, stretch, matches):
    machine.stretch = stretch
    machine.run(*matches)
    assert not machine.auditions + machine.there


@pytest.mark.parametrize("policy", ["random", first_legal])
@pytest.mark.parametrize("ready_after", [2, 9, 40])
def test_long_work_goes_on_here_until_the_workers_are_ready(machine, policy, ready_after):
    machine.ready_after = ready_after
    machine.run((policy, [1] * 40))
    assert (machine.auditions, machine.here) == ([1], list(range(ready_after)))


def test_many_short_matches_add_up(machine):
    machine.run(*[("random", [0.5])] * 40)
    assert machine.here == [0, 1]


def test_a_policy_that_waits_for_a_service_gets_workers(machine):
    machine.stretch = 1000
    machine.run((first_legal, [0.01] * 20))
    assert machine.here == [0, 1]


def test_each_kind_of_policy_is_compiled_here_and_not_in_every_worker(machine):
    machine.run(("random", [1] * 20), ("greedy", [1] * 5), ("greedy", [1] * 5))
    assert machine.here == [0, 1, 20]


def test_anothers_worker_starts_none_of_its_own(machine, monkeypatch):
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    machine.run(("random", [1] * 40))
    assert not machine.there


def test_workers_that_are_not_ready_by_the_end_are_not_waited_for(monkeypatch):
    def stuck_elsewhere(observations, masks):
        if multiprocessing.current_process().pid != home:
            multiprocessing.Event().wait()
        return masks.argmax(axis=1)

    home = multiprocessing.current_process().pid
    monkeypatch.setattr(runners, "_WORTH_SAVING", -1e9)
    monkeypatch.setattr(runners, "spare_cores", lambda: 2)
    [result] = evaluate("bunny-bop", stuck_elsewhere, games=1500, max_cycles=2)
    assert result.games == 1500
    assert not multiprocessing.active_children()


def test_a_policy_plays_on_one_thread_whatever_the_program_has_set():
    def counting(observations, masks):
        pools = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
        lines = [
            line for line in torch.__config__.parallel_info().splitlines() if "max_threads" in line
        ]
        seen.update(pools, (int(line.split()[-1]) for line in lines), [torch.get_num_threads()])
        return masks.argmax(axis=1)

    torch, seen = pytest.importorskip("torch"), set()
    before = torch.get_num_threads()
    try:
        with threadpoolctl.threadpool_limits(2):
            torch.set_num_threads(2)
            evaluate("bunny-bop", counting, games=4, max_cycles=2)
            assert (seen, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("workers", [0, -1, 1.5, "2", True, 10**6])
def test_a_bad_number_of_workers_is_refused_as_it_is_given(workers):
    with pytest.raises(InputError, match="workers must be"):
        LocalRunner(workers)


@pytest.mark.parametrize("function", [evaluate, cross_play, benchmark])
def test_workers_are_checked_before_a_policy_is_loaded(function):
    arguments = ["no_such:policy"] if function is benchmark else ["bunny-bop", "no_such:policy"]
    with pytest.raises(InputError, match="workers must be"):
        function(*arguments, workers=0)
    with pytest.raises(InputError, match="leave out workers"):
        function(*arguments, workers=2, runner=LocalRunner())
