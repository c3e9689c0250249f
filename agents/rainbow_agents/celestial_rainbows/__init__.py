"""Agents for Celestial Rainbows."""

from rainbow_agents.celestial_rainbows.champion import Champion, Oracle
from rainbow_agents.celestial_rainbows.scripted import Greedy, Heuristic

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
SEARCHING = {"champion": Champion, "oracle": Oracle}
