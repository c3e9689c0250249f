"""Games in words, for language models: prompts out, and replies in."""
