"""The built-in agents of `celestial_rainbows_v0`. Their play never changes."""

from rainbow_agents.celestial_rainbows import (
    held_out,
    restlessness,
    specialists,
    training_pool,
    valuation,
)
from rainbow_agents.celestial_rainbows.champion import Champion, Oracle
from rainbow_agents.celestial_rainbows.lookahead import Lookahead
from rainbow_agents.celestial_rainbows.scripted import Greedy, Heuristic
from rainbow_agents.celestial_rainbows.sparse_table import SparseTable
from rainbow_agents.celestial_rainbows.table_network import table

SCRIPTED = {"greedy": Greedy, "heuristic": Heuristic}
TRAINED = {"teammate": None, "expert": Lookahead, "ace": Lookahead}
NETWORK_SEARCH = Lookahead
SEARCHING = {"champion": Champion, "oracle": Oracle}
ARCHITECTURES = {"table": table}
SPARSE_ARCHITECTURES = {"table": SparseTable}
RESTLESSNESS = restlessness
VALUATION = valuation

# Each is a class, or the name of a shipped weights file.
HELD_OUT = {
    "courier": held_out.Courier,
    "hoarder": held_out.Hoarder,
    "passer": held_out.Passer,
    "discarder": held_out.Discarder,
    "sweeper": held_out.Sweeper,
    "fumbler": held_out.Fumbler,
    "signaler": held_out.Signaler,
    "reciprocator": held_out.Reciprocator,
    "follower": held_out.Follower,
    "novice": "celestial_rainbows_v0-held-out-novice.safetensors",
    "plodder": "celestial_rainbows_v0-held-out-plodder.safetensors",
    "zealot": "celestial_rainbows_v0-held-out-zealot.safetensors",
    "veteran": "celestial_rainbows_v0-held-out-veteran.safetensors",
    "master": "celestial_rainbows_v0-held-out-master.safetensors",
}
TRAINING_POOL = {
    "planner": training_pool.Planner,
    "rescuer": training_pool.Rescuer,
    "collector": training_pool.Collector,
    "idler": training_pool.Idler,
    "digger": training_pool.Digger,
    "tidier": training_pool.Tidier,
    "devotee": training_pool.Devotee,
    "dreamer": training_pool.Dreamer,
    "blunderer": training_pool.Blunderer,
    "hinter": training_pool.Hinter,
    "mimic": training_pool.Mimic,
    "beginner": "celestial_rainbows_v0-training-pool-beginner.safetensors",
    "steady": "celestial_rainbows_v0-training-pool-steady.safetensors",
    "enthusiast": "celestial_rainbows_v0-training-pool-enthusiast.safetensors",
    "pupil": "celestial_rainbows_v0-training-pool-pupil.safetensors",
}
HELD_OUT_3 = {
    "loner": specialists.Loner,
    "finisher": specialists.Finisher,
    "latecomer": specialists.Latecomer,
    "trader": specialists.Trader,
    "showman": specialists.Showman,
    "opener": specialists.Opener,
    "builder": specialists.Builder,
    "receiver": specialists.Receiver,
}
TRAINING_POOL_3 = {
    "allrounder": specialists.Allrounder,
    "sitter": specialists.Sitter,
    "closer": specialists.Closer,
    "digger": specialists.Digger,
    "hider": specialists.Hider,
    "sprinter": specialists.Sprinter,
    "minder": specialists.Minder,
    "keeper": specialists.Keeper,
    "hasty": specialists.Hasty,
    "thrifty": specialists.Thrifty,
}
