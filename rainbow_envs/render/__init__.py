"""Text and pictures that every game's drawings are made of."""
