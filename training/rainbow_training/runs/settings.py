"""Each training setting, with its default, its limits and its meaning."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rainbow_agents.networks.architectures import MAX_STATE_SIZE
from rainbow_agents.networks.weights import MAX_TEMPERATURE
from rainbow_envs.core.batch import MAX_ENVS
from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS
from rainbow_envs.support.checks import choice, flag, number, whole_number
from rainbow_training.runs import setting_values as values
from rainbow_training.runs.setting_values import Bonus

MAX_ROLLOUT = 1 << 23


def _setting(check: Callable[..., Any], default: Any, **limits: Any) -> Any:
    return field(default=default, metadata={"check": partial(check, **limits)})


def _one_of(*names: str) -> Any:
    return _setting(lambda value, field: choice(value, field, names), names[0])


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keys of a config file and of `--set`. The manual's page of settings is made from this."""

    # The budget and the hardware

    minutes: float | None = _setting(number, None, low=1e-4, high=1e6)
    """The training budget in minutes. It counts updates and evaluations, but not start-up or the
    final table of scores. Give either this or `steps`."""
    steps: int | None = _setting(whole_number, None, low=1, high=10**15)
    """The training budget in environment steps, rounded up to a whole update. Give either this or
    `minutes`."""
    seed: int = _setting(whole_number, 0, low=0, high=2**64 - 1)
    """Seeds the weights, the deals and the sampling. With a budget of `steps`, the same seed,
    `threads` setting and machine give the same weights."""
    device: str = _setting(values.text, "cpu")
    """Where to train: `cpu`, `cuda`, `cuda:N`, or `auto`, which uses a GPU if torch finds one that
    works. If that GPU fails, `auto` continues on the CPU."""
    threads: int | str = _setting(values.threads, 1)
    """The number of CPU threads, which is used even on a busy machine. With `auto`, a run takes the
    idle cores, up to 8, and gives them back when other programs need them. A run of `steps` then
    gives the same weights on any number of cores and under any load, because it splits its work in
    the same way everywhere. The quick presets therefore use only two."""
    memory_gb: float | None = _setting(number, None, low=1e-3, high=1e6)
    """The memory limit in GB, which is 4 if this is not set. Settings that would need more are
    refused before training starts."""
    cuda_graphs: bool = _setting(flag, True)
    """On a GPU, replay each step and each minibatch as a CUDA graph."""
    bfloat16: bool = _setting(flag, True)
    """On a GPU that supports it, run the network in bfloat16."""
    cpu_bfloat16: bool = _setting(flag, False)
    """On a CPU, run the network in bfloat16. Try it on a processor that has instructions for that,
    such as AMD's since Zen 4 or Intel's with AMX. On any other it is far slower. We have not timed
    it."""

    # Several kinds of table

    players: tuple[int, ...] = _setting(
        values.listed, (), each=partial(whole_number, low=MIN_PLAYERS, high=MAX_PLAYERS), fewest=0
    )
    """Numbers of players to train on together, such as `[2, 3, 4]`. The games are shared evenly
    among them, so repeat one to give it more weight. The option `pad_to` defaults to the largest,
    and the policy plays every table up to that size."""
    mixed_options: tuple[str, ...] = _setting(values.listed, (), each=values.text, fewest=0)
    """Game options for a share of the training games, such as `["magic_powers=inert"]`. They must
    leave the observation's fields as they are."""
    mixed_share: float = _setting(number, 0.5, low=0, high=1)
    """The share of the games that are played with `mixed_options`."""

    # Warm starts and teachers

    start: str | None = _setting(values.text, None)
    """A policy network, by any name, whose weights the run begins with (a warm start). Its
    `network`, widths, `pad_to`, `history` and `foresight` replace the preset's. Its value head is
    taken too, if the file has one."""
    teacher: str | None = _setting(values.name_or_code, None)
    """A policy to distill, of any kind. It is asked about the learner's own positions, and the loss
    gains the cross-entropy with its action distribution: a network's softmax, a search's improved
    policy, or a script's one move. A search over your own run, such as `runs/mine@1`, can teach
    too."""
    teacher_share: float = _setting(number, 1.0, low=1e-6, high=1)
    """The share of the games in which the teacher is asked. Lower it for a search, such as
    `champion@0`."""
    teacher_coef: float = _setting(number, 1.0, low=0, high=100)
    """The initial weight of the teacher's term in the loss."""
    teacher_until: float = _setting(values.share_of_budget, 0.5)
    """The share of the budget by which the teacher's weight has fallen to 0."""

    # Reward shaping

    bonuses: dict[str, Bonus] = field(default_factory=dict, metadata={"check": values.bonuses})
    """Extra rewards for named events, as a table by event. A number is paid each time that the
    event happens, and may be negative. `[amount, until]` fades linearly to 0 at that share of the
    budget. Yours are added to the preset's: 0 removes one, and `{}` removes all. The keys
    `karma_bonus`, `karma_bonus_until`, `cleared_row_bonus` and `cleared_row_bonus_until` set the
    same for those two events, whose fades default to 0.35 and 0.7."""
    shaping: str | None = _setting(values.shaping, None)
    """Your own reward shaping function, or its `module:name`. It is called once for each rollout,
    and returns an extra reward for each step. `none` turns off that of a config file."""
    idle_cost: float = _setting(number, 0.0, low=0, high=100)
    """In Celestial Rainbows, the penalty for an `idle` step. After 24 such steps with no
    `progress`, it grows by 0.002 a step, up to 0.06."""
    truncation_cost: float = _setting(number, 0.0, low=0, high=100)
    """The penalty for a game that `max_cycles` truncates. As in SB3, the return is also
    bootstrapped from the value of the last position."""

    # Partners and opponents

    others: tuple[tuple[str, float], ...] = _setting(values.others, ())
    """The partners or opponents in the other seats: a policy, or a population given as a list, a
    pool, a pattern, a folder of runs or a table of weights. Each seat draws one member for each
    game. With neither this nor `snapshots`, the run is self-play."""
    snapshots: int = _setting(whole_number, 0, low=0, high=64)
    """How many past copies of the learner join the population in the other seats. Each has weight 1
    beside `others`."""
    snapshot_steps: int = _setting(whole_number, 500_000, low=1, high=10**15)
    """The number of steps after which the oldest snapshot is replaced."""

    # Evaluation and checkpoints

    evaluations: int = _setting(whole_number, 10, low=1, high=10_000)
    """How many times the policy is evaluated on held-out deals, evenly spread over the budget. The
    run keeps the policy that scored best."""
    evaluation_games: int = _setting(whole_number, 1000, low=1, high=100_000)
    """The number of games in each of those evaluations."""
    temperature: float = _setting(number, 0.0, low=0, high=MAX_TEMPERATURE)
    """The softmax temperature at which the saved policy samples its actions. At 0 it takes the most
    probable one."""
    restless: bool = _setting(flag, False)
    """In Celestial Rainbows, raise that temperature while no card is drawn, so that a team does not
    swap or pass in a loop until the game is truncated."""
    checkpoint_seconds: float = _setting(number, 15.0, low=0, high=30)
    """The seconds between checkpoints. The clock is checked after each update."""
    keep_checkpoints: int = _setting(whole_number, 0, low=0, high=1000)
    """How many policies to keep in the run's `checkpoints/`, evenly spread over the budget, with
    the last at its end."""

    # The network

    network: str = _setting(values.network, "mlp")
    """The policy network. `mlp` has separate policy and value networks, `shared` has one trunk for
    both, `table` is shaped like the table of Celestial Rainbows, and `forecast` works out Bunny
    Bop's next ticks from the option `foresight`. For a custom network, give your torch module's
    class or its `module:name`. `architecture` is another name for this key."""
    critic: str = _one_of("observation", "state")
    """What the value function sees: the `observation`, or also the whole `state`, which makes it a
    centralized critic as in MAPPO."""
    activation: str = _one_of("relu", "tanh")
    """The activation function: `relu`, or for `mlp` also `tanh`. It is refused beside a custom
    network."""
    recurrent: bool = _setting(flag, False)
    """Add a GRU to the network. Each seat has its own recurrent state, and gradients flow back over
    `n_steps`."""
    state_size: int = _setting(whole_number, 64, low=1, high=MAX_STATE_SIZE)
    """The number of units in that GRU."""
    hidden: tuple[int, ...] = _setting(
        values.listed, (128, 128), each=partial(whole_number, low=1, high=4096), fewest=1
    )
    """The widths of the hidden layers. It is refused beside a custom network."""

    # PPO

    num_envs: int = _setting(whole_number, 512, low=1, high=MAX_ENVS)
    """The number of games that are played in parallel."""
    n_steps: int = _setting(whole_number, 32, low=2, high=65_536)
    """The number of steps that each game takes between two updates."""
    batch_size: int = _setting(whole_number, 1024, low=2, high=MAX_ROLLOUT)
    """The number of steps in a minibatch. A recurrent network's minibatch is `batch_size / n_steps`
    whole trajectories."""
    n_epochs: int = _setting(whole_number, 2, low=1, high=100)
    """The number of passes over the rollout in each update."""
    skip_forced: bool = _setting(flag, False)
    """Skip the network on a step with one legal action, which then takes the value of what follows
    it. One game in seven still values such steps, so that the critic knows them. It does nothing on
    a GPU or with a recurrent network."""
    optimizer: str = _one_of("adam", "muon")
    """`adam`, or `muon`, which uses Muon for the hidden layers' matrices and Adam for the rest."""
    muon_ratio: float = _setting(number, 5.0, low=0, high=1e6)
    """Muon's learning rate, as a multiple of `learning_rate`."""
    learning_rate: float = _setting(number, 1e-3, low=0, high=1)
    """The learning rate at the start. It moves linearly to `final_learning_rate`."""
    final_learning_rate: float = _setting(number, 0.0, low=0, high=1)
    """The learning rate at the end of the budget."""
    ent_coef: float = _setting(number, 0.01, low=0, high=10)
    """The weight of the entropy bonus at the start."""
    final_ent_coef: float = _setting(number, 0.0, low=0, high=10)
    """The weight of the entropy bonus at the end of the budget."""
    ent_schedule: str = _one_of("straight", "geometric")
    """How that weight moves between the two: `straight` is linear, and `geometric` changes it by
    equal factors. With 0 at either end it is linear."""
    floor_coef: float = _setting(number, 0.0, low=0, high=10)
    """The weight of a loss term that raises the mean log-probability of the legal actions. Unlike
    entropy, it still acts on an action whose probability has vanished."""
    gamma: float = _setting(number, 0.995, low=0, high=1)
    """The discount factor."""
    gae_lambda: float = _setting(number, 0.9, low=0, high=1)
    """The lambda of generalized advantage estimation (GAE)."""
    value_lambda: float | None = _setting(number, None, low=0, high=1)
    """GAE's lambda for the critic's targets. If it is not set, they use `gae_lambda`."""
    clip_range: float = _setting(number, 0.2, low=1e-3, high=10)
    """PPO clips the ratio of new to old probabilities to within this distance of 1."""
    vf_coef: float = _setting(number, 0.5, low=0, high=100)
    """The weight of the value loss."""
    max_grad_norm: float = _setting(number, 0.5, low=1e-3, high=1e6)
    """The norm to which the gradient is clipped."""
