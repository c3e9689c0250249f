"""Choosing a device. The GPU's own tests are in tests/cuda."""

import sys

import pytest

from helpers.envs import BUNNY
from rainbow_envs import Batch, InputError, MissingExtraError, make_batch


def test_the_cpu_is_named_by_text_or_by_torchs_object():
    import torch

    assert type(make_batch(BUNNY, 1, device=torch.device("cpu"))) is Batch


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "mps", 0, None])
def test_another_device_is_refused(device):
    with pytest.raises(InputError, match='device must be "cpu", "cuda" or "cuda:N"'):
        make_batch(BUNNY, 1, device=device)


def test_a_missing_extra_is_named(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("rainbow_") and "cuda" in name]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[cuda\]"'):
        make_batch(BUNNY, 1, device="cuda")
