"""Where the classes that earlier releases pickled, in SB3's `.zip` files too, are now."""

MOVED = {
    "joined": "sb3.multi_table_env",
    "models": "sb3.models",
    "one_env": "sb3.single_env",
    "ppo.architectures": "torch_modules.architectures",
    "ppo.memory": "torch_modules.memory",
    "torch_module": "torch_modules.policy",
    "trained_with": "sb3.wrappers",
    "vec_env": "sb3.vec_env",
}
