"""Training what the champions know."""
