"""Rainbow Bunny Bop. Import it as `rainbow_envs.bunny_bop_v0`."""
