"""Train a small open model at Rainbow Bunny Bop with TRL's GRPO, on a judge's regret for each move.

It needs `pip install trl`, and downloads about 270 MB on its first run. The defaults take about
nine minutes of one core. With a GPU, try `--rules --layers 0 --steps 1000 --tests 1000`.
"""

import argparse
import json
import warnings
from functools import partial

import numpy as np
import torch
from datasets import Dataset
from scipy import stats
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from rainbow_agents import choose
from rainbow_envs import IllegalMoveWarning, bunny_bop_v1, text_env

OPENING = "Move:"  # a model this small does not get to a move unless its reply is begun for it
REPLY_TOKENS, GROUP = 6, 4
TEST_DEALS = 1_000_000  # the first seed of the deals that training never meets

warnings.filterwarnings("ignore", category=IllegalMoveWarning)  # refusals are counted below
table = partial(text_env, "bunny_bop_v1", 2, opponents="greedy", history=0, retries=0)
env = table(judge="champion", regret_penalty=1, refusal_penalty=0.1)


def positions(count, first_seed):
    """One from each game, in which it plays every card that it can: a moment when one fits."""
    unjudged = table()
    for seed in range(first_seed, first_seed + count):
        unjudged.reset(seed=seed)
        found = []
        while not unjudged.game.is_over:
            flip, *others = unjudged.game.legal_moves(0)
            if fits := len(others) > 1:  # beside "wait"
                found.append((unjudged.last()[0], unjudged.game.clone()))
            unjudged.step(others[-1] if fits else flip)
        prompt, game = found[np.random.default_rng(seed).integers(len(found))]
        yield {"prompt": str(prompt), "position": json.dumps(game.to_dict())}


def outcome(position, reply):
    """The reward, the regret, and whether the reply was refused."""
    env.reset(seed=0, options={"position": json.loads(position)})
    env.step(reply)
    _, reward, _, _, info = env.last()
    return reward, info["regret"], info["illegal_move"]


def first_line(completion):
    return OPENING + completion.partition("\n")[0]


def judged(completions, position, **_):
    """The reward function. TRL passes it each column of the dataset."""
    return [outcome(*pair)[0] for pair in zip(position, map(first_line, completions), strict=True)]


def as_chat(row, tokenizer, with_rules):
    """The rules are two thirds of a prompt, and so of the cost."""
    prompt = row["prompt"] if with_rules else row["prompt"][row["prompt"].index("# The table") :]
    messages = [{"role": "system", "content": "Win."}, {"role": "user", "content": prompt}]
    chat = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    return row | {"prompt": chat + OPENING}


def replies_of(model, tokenizer, rows):
    """Decoded greedily."""
    model.eval()
    for first in range(0, len(rows), 8):
        prompts = [row["prompt"] for row in rows[first : first + 8]]
        inputs = tokenizer(prompts, return_tensors="pt", padding=True).to(model.device)
        output = model.generate(**inputs, max_new_tokens=REPLY_TOKENS, do_sample=False)
        new = output[:, inputs.input_ids.shape[1] :]
        yield from map(first_line, tokenizer.batch_decode(new, skip_special_tokens=True))


def report(name, rows, replies):
    pairs = zip(rows, replies, strict=True)
    _, regrets, refused = np.array([outcome(row["position"], reply) for row, reply in pairs]).T
    low, high = stats.binomtest(int(refused.sum()), len(rows)).proportion_ci(method="wilson")
    print(
        f"{name}: regret {estimate(regrets)}, refused {refused.mean():.0%} [{low:.0%}, {high:.0%}]"
    )
    return regrets


def estimate(values):
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{values.mean():.2%} [{values.mean() - margin:.2%}, {values.mean() + margin:.2%}]"


def main(settings):
    tokenizer = AutoTokenizer.from_pretrained(settings.model, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(settings.model, dtype=torch.float32)
    if settings.layers:
        model.requires_grad_(False)
        model.base_model.layers[-settings.layers :].requires_grad_(True)
    lessons, tests = (
        [as_chat(row, tokenizer, settings.rules) for row in positions(*deals)]
        for deals in ((2 * settings.steps, 0), (settings.tests, TEST_DEALS))
    )
    has_gpu = torch.cuda.is_available()
    config = GRPOConfig(
        settings.out,
        max_steps=settings.steps,
        learning_rate=settings.learning_rate,
        num_generations=GROUP,
        per_device_train_batch_size=2 * GROUP,
        max_completion_length=REPLY_TOKENS,
        use_cpu=not has_gpu,
        bf16=has_gpu,
        activation_checkpointing=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    trainer = GRPOTrainer(
        model, judged, config, Dataset.from_list(lessons), processing_class=tokenizer
    )

    games = [bunny_bop_v1.Game.from_dict(json.loads(row["position"])) for row in tests]
    for name in ("random", "heuristic"):
        report(name, tests, choose(name, games, seat=0))
    before = report("before", tests, list(replies_of(model, tokenizer, tests)))
    trainer.train()
    trainer.save_model()
    after = report("after", tests, list(replies_of(model, tokenizer, tests)))
    print(f"change in regret: {estimate(after - before)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name, or a folder")
    add("--out", default="runs/grpo", help="where the trained model goes")
    add("--steps", type=int, default=12, help=f"updates, each on {GROUP} replies at 2 positions")
    add("--tests", type=int, default=56, help="positions that it is measured on")
    add("--layers", type=int, default=4, help="train only so many last layers; 0 trains all")
    add("--learning-rate", type=float, default=1e-4, help="at the start; it falls to 0")
    add("--rules", action="store_true", help="keep the rules in each prompt")
    main(parser.parse_args())
