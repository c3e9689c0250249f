"""What a policy thinks of a position: its moves, their values, and the regret of a move."""
