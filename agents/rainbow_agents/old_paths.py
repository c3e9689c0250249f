"""Where the classes that earlier releases pickled are now."""

MOVED = {
    "bunny_bop.champion": "bunny_bop.v0.champion",
    "bunny_bop.held_out": "bunny_bop.v1.held_out",
    "bunny_bop.heuristic_v1": "bunny_bop.v1.heuristic",
    "bunny_bop.modelling.players": "bunny_bop.v1.champion",
    "bunny_bop.modelling.search": "bunny_bop.v1.search",
    "bunny_bop.search": "bunny_bop.v0.search",
    "bunny_bop.training_pool": "bunny_bop.v1.training_pool",
    "evaluation.benchmark": "benchmarks.suites",
    "evaluation.tracks:HeldOutResult": "evaluation.results:Result",
    "evaluation.tracks:TrackResults": "evaluation.results:TableResults",
    "foreign.onnx_policy": "networks.onnx_runtime",
    "foreign.policy:Label": "policies.label",
    "foreign.policy:LogitsPolicy": "policies.scoring:ForeignPolicy",
    "networks.policy": "policies.network",
    "networks.table": "celestial_rainbows.table_network",
    "text_policy": "policies.text",
    "translation": "policies.translation",
    "translation:_WithHistory": "policies.translation:_WithAdditions",
}
