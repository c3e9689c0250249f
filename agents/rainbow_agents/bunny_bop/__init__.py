"""Agents for Rainbow Bunny Bop."""

from rainbow_agents.bunny_bop.scripted import Greedy, Heuristic

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
SEARCHING = {}
