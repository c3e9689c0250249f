"""The batch on a GPU, and its kernels. Needs the `cuda` extra."""
