"""The GRPO example, on a tiny model that is made here."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from rainbow_agents import analyze
from rainbow_envs.bunny_bop_v1 import Game

EXAMPLE = Path(__file__).parents[2] / "docs/examples/text/grpo.py"
WORDS = ["<eos>", "uh", "flip", "wait", "3"]


def save_tiny_model(folder):
    """Its few words make a fair share of its replies legal."""
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, unk_token="uh"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<eos>", pad_token="<eos>"
    )
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    tokens = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), 0)
    config = LlamaConfig(vocab_size=len(WORDS), num_hidden_layers=2, **sizes, **tokens)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)


def test_grpo_trains_the_last_layers_on_the_judges_regret(tmp_path, monkeypatch, capsys):
    save_tiny_model(first := tmp_path / "tiny")
    flags = "--model", first, "--out", tmp_path / "out", "--steps", 3, "--tests", 4, "--layers", 1
    monkeypatch.setattr(sys, "argv", ["grpo.py", *map(str, flags)])
    names = runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = capsys.readouterr().out
    for name in ("random", "heuristic", "before", "after"):
        assert re.search(rf"{name}: regret \d.*refused \d", printed)

    before, after = (
        AutoModelForCausalLM.from_pretrained(path).state_dict()
        for path in (first, tmp_path / "out")
    )
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed
    assert all(".layers.1." in name for name in changed)

    regrets = []
    for row in names["positions"](5, 0):
        game = Game.from_dict(json.loads(row["position"]))
        best, *_, worst = analyze("champion", game, seat=0)
        replies = [f" {best.move}\nBecause", f" {worst.move}", " uh"]
        good, bad, refused = names["judged"](replies, [row["position"]] * 3, prompts=None)
        assert good - bad == pytest.approx(best.value - worst.value)
        assert refused <= good - 0.1
        regrets.append(good - bad)
    assert max(regrets) > 0
