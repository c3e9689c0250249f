"""Training the `expert` of `bunny_bop_v1`, and the models that its search reads."""
