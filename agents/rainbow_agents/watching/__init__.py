"""Playing at the terminal, and watching replays."""
