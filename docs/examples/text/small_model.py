"""Score a small open model at a small game of Celestial Rainbows, beside two built-in policies.

It needs `pip install torch "transformers>=5.27"`, and downloads about 270 MB on its first run.
"""

from itertools import takewhile
from operator import eq

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from rainbow_agents import TextPolicy, evaluate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENING = "Move:"  # a model this small does not get to a move unless its reply is begun for it

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16)
cache, cached_tokens = DynamicCache(), []


def reply_to(prompt):
    """One line, decoded greedily. The rules open every prompt, so they stay in the cache."""
    messages = [{"role": "user", "content": prompt}]
    chat = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    inputs = tokenizer(chat + OPENING, return_tensors="pt")
    tokens = inputs.input_ids[0].tolist()
    shared = sum(takewhile(bool, map(eq, cached_tokens, tokens[:-1])))
    cache.crop(shared - cache.get_seq_length())
    cached_tokens[:] = tokens
    one_line = {"max_new_tokens": 20, "stop_strings": "\n", "tokenizer": tokenizer}
    output = model.generate(**inputs, **one_line, cache=cache, do_sample=False)
    return OPENING + tokenizer.decode(output[0, len(tokens) :], skip_special_tokens=True)


policy = TextPolicy(lambda prompts: [reply_to(prompt) for prompt in prompts])

if __name__ == "__main__":
    policies = {"SmolLM2-135M": policy, "random": "random", "heuristic": "heuristic"}
    small_game = {"num_players": 2, "cards_per_color": 3, "max_cycles": 5}  # bounds a stall
    for result in evaluate("celestial_rainbows_v0", policies, games=6, workers=1, **small_game):
        print(
            result.policy,
            result.mean,
            result.ci95,
            f"{result.truncations} truncated",
            result.replies,
        )
