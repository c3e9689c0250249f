"""The built-in agents of `bunny_bop_v0`. Their play never changes."""

from rainbow_agents.bunny_bop.scripted import Greedy, Heuristic
from rainbow_agents.bunny_bop.v0.champion import Champion

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
SEARCHING = {"champion": Champion}
