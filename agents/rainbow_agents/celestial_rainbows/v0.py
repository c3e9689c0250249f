"""The built-in agents of `celestial_rainbows_v0`. Their play never changes."""

from rainbow_agents.celestial_rainbows.champion import Champion, Oracle
from rainbow_agents.celestial_rainbows.scripted import Greedy, Heuristic

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
SEARCHING = {"champion": Champion, "oracle": Oracle}
