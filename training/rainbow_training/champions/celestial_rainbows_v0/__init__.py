"""Training the `champion` and the `oracle` of `celestial_rainbows_v0`."""
