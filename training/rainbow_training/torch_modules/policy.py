"""Any torch module as a policy. It needs torch, and none of the rest of the `train` extra."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import torch

from rainbow_agents.networks.weights import MAX_TEMPERATURE
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.scoring import ForeignPolicy
from rainbow_agents.policies.trial import checked_scorer, trial_inputs
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.record import Array
from rainbow_envs.seating.policy import MAX_MEMORY_SIZE, Policy
from rainbow_envs.support.checks import number, shown, whole_number
from rainbow_envs.support.errors import InputError

_MEMORY_FIX = "give memory_size, the floats that it keeps a row"


def torch_policy(
    module: torch.nn.Module,
    game: str,
    *,
    temperature: float = 0,
    memory_size: int = 0,
    **options: Any,
) -> Policy:
    """Wrap a torch module as a policy. It is not copied, so the policy follows its training.

    Args:
        module: Its `forward` takes a batch of observations, as floats, and boolean masks if it has
            a parameter for them. It returns logits, or a tuple that starts with them. A second
            output with one float a row is taken for its value, which `analyze` and `collect` use.
        temperature: The softmax temperature at which it samples. At 0 it takes the most probable
            action.
        memory_size: The size of a recurrent module's state. `forward` takes that many floats a row
            as its last argument, and returns the next ones last.
        **options: The game's options that the module was trained with.
    """
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"torch_policy takes a torch.nn.Module, not {shown(module)}")
    spec, name = find_game(game), type(module).__name__
    temperature = number(temperature, "temperature", 0, MAX_TEMPERATURE)
    label = replace(Label.trained_here(spec, options, name), temperature=temperature)
    try:
        scorer = _ModuleScorer(module, memory_size)
        policy = _ModulePolicy(name, checked_scorer(scorer, label), label)
        if not memory_size:
            scorer.refuse_unkept_memory(*trial_inputs(spec, label.options))
        return policy
    except InputError as error:
        may_remember = error.__cause__ and not memory_size and len(_parameters(module)) > 1
        fix = f". If its forward takes a memory, {_MEMORY_FIX}" if may_remember else ""
        raise InputError(f"cannot use this {name}: {error}{fix}") from error.__cause__


class _ModulePolicy(ForeignPolicy):
    """Not of `rainbow_agents`, so evaluations know that it runs a user's code."""


class _ModuleScorer:
    def __init__(self, module: torch.nn.Module, memory_size: int) -> None:
        self._module = module
        self.memory_size = whole_number(memory_size, "memory_size", 0, MAX_MEMORY_SIZE)
        second = _parameters(module)[1 : -1 if memory_size else None][:1]
        self._takes_masks = any(p.default is p.empty or "mask" in p.name for p in second)

    def refuse_unkept_memory(self, observations: Array, masks: Array) -> None:
        """An optional argument is a memory if passing the last output back changes the logits."""
        rows = observations, masks, masks[:, :0]
        logits, *rest = self._outputs(*rows)
        is_value = rest and isinstance(rest[-1], torch.Tensor) and rest[-1].numel() == len(masks)
        optional = [p.name for p in _parameters(self._module)[1:] if p.default is None]
        for name in optional if rest and not is_value else ():
            again = logits
            with suppress(Exception):  # then it is something else
                again = self._outputs(*rows, **{name: rest[-1]})[0]
            if not torch.equal(again.nan_to_num(), logits.nan_to_num()):
                raise InputError(f"its forward takes a memory, as {name}; {_MEMORY_FIX}")

    def _outputs(self, observations: Array, masks: Array, memory: Array, **more: Any) -> list[Any]:
        weights = (each for each in self._module.parameters() if each.is_floating_point())
        like = next(weights, torch.zeros(()))
        inputs = [like.new_tensor(observations)]
        if self._takes_masks:
            inputs.append(torch.tensor(masks != 0, device=like.device))
        if self.memory_size:
            inputs.append(like.new_tensor(memory))
        with torch.no_grad(), _evaluating(self._module):
            answer = self._module(*inputs, **more)
        return list(answer) if isinstance(answer, tuple | list) else [answer]

    def __call__(self, observations: Array, masks: Array, memory: Array) -> Array:
        return self.with_critic(observations, masks, memory)[0]

    def with_critic(
        self, observations: Array, masks: Array, memory: Array
    ) -> tuple[Array, Array | None]:
        logits, *rest = self._outputs(observations, masks, memory)
        if not isinstance(logits, torch.Tensor):
            raise InputError(f"it must give a tensor of logits, not a {type(logits).__name__}")
        if self.memory_size:
            if not rest or getattr(rest[-1], "shape", None) != memory.shape:
                raise InputError(f"it must give its next memory last, in the shape {memory.shape}")
            memory[:] = rest.pop().float().numpy(force=True)
        values = (each for each in rest[:1] if isinstance(each, torch.Tensor))
        value = next((v for v in values if v.is_floating_point() and v.numel() == len(masks)), None)
        critic = None if value is None else value.float().flatten().numpy(force=True)
        return logits.float().numpy(force=True), critic


def _parameters(module: torch.nn.Module) -> list[inspect.Parameter]:
    parameters = inspect.signature(module.forward).parameters.values()
    return [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


@contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Play must neither drop units nor move a batch norm's statistics."""
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, mode in modes:
            part.training = mode
