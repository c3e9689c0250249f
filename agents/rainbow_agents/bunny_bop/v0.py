"""The built-in agents of `bunny_bop_v0`. Their play never changes."""

from rainbow_agents.bunny_bop.champion import Champion
from rainbow_agents.bunny_bop.scripted import Greedy, Heuristic

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
SEARCHING = {"champion": Champion}
