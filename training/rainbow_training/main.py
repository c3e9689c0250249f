"""The entry point of the `rainbow` command, and `python -m rainbow_training.main`."""

from rainbow_training.cli.app import app, main

__all__ = ["app", "main"]

if __name__ == "__main__":
    main()
