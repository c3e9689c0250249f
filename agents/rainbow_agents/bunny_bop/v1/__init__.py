"""The built-in agents of `bunny_bop_v1`."""

from rainbow_agents.bunny_bop import valuation
from rainbow_agents.bunny_bop.scripted import Greedy
from rainbow_agents.bunny_bop.v1 import held_out, training_pool
from rainbow_agents.bunny_bop.v1.champion import Champion, SearchingExpert
from rainbow_agents.bunny_bop.v1.forecast_network import forecast
from rainbow_agents.bunny_bop.v1.heuristic import Heuristic

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
TRAINED = {"expert": SearchingExpert, "ace": SearchingExpert}
NETWORK_SEARCH = SearchingExpert
SEARCHING = {"champion": Champion}
ARCHITECTURES = {"forecast": forecast}
VALUATION = valuation
TRAINING_POOL = {
    "racer": training_pool.Racer,
    "waiter": training_pool.Waiter,
    "blocker": training_pool.Blocker,
    "hoarder": training_pool.Hoarder,
    "fumbler": training_pool.Fumbler,
    "sidestepper": training_pool.Sidestepper,
    "beginner": "bunny_bop_v1-training-pool-beginner.safetensors",
    "pupil": "bunny_bop_v1-training-pool-pupil.safetensors",
}
HELD_OUT = {
    "sprinter": held_out.Sprinter,
    "lurker": held_out.Lurker,
    "spoiler": held_out.Spoiler,
    "miser": held_out.Miser,
    "dreamer": held_out.Dreamer,
    "avenger": held_out.Avenger,
    "novice": "bunny_bop_v1-held-out-novice.safetensors",
    "veteran": "bunny_bop_v1-held-out-veteran.safetensors",
    "loner": "bunny_bop_v1-held-out-loner.safetensors",
    "scholar": "bunny_bop_v1-held-out-scholar.safetensors",
}
