"""Training the `champion` of `bunny_bop_v0`."""
