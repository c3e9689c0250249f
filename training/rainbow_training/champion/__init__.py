"""Training the value network behind the Celestial Rainbows champion and oracle."""
