"""Games played by policies, stored for imitation and offline RL."""
