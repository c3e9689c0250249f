"""The built-in agents of `bunny_bop_v1`: those of v0, which obey a patience."""

from rainbow_agents.bunny_bop.champion import Champion
from rainbow_agents.bunny_bop.scripted import Greedy, Heuristic

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
SEARCHING = {"champion": Champion}
