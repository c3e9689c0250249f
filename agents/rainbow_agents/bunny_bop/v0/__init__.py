"""The built-in agents of `bunny_bop_v0`. Their play never changes."""

from rainbow_agents.bunny_bop import valuation
from rainbow_agents.bunny_bop.scripted import Greedy, Heuristic
from rainbow_agents.bunny_bop.v0.champion import Champion
from rainbow_agents.bunny_bop.v1.champion import SearchingExpert

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
NETWORK_SEARCH = SearchingExpert
SEARCHING = {"champion": Champion}
VALUATION = valuation
