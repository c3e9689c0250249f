"""The search of `bunny_bop_v1`, which learns how its rivals play while it plays them."""
