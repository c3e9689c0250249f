"""Agents for Rainbow Bunny Bop."""

from rainbow_agents.bunny_bop.champion import Champion
from rainbow_agents.bunny_bop.scripted import Greedy, Heuristic

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
SEARCHING = {"champion": Champion}
