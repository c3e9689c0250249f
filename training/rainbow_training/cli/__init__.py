"""The `rainbow` command, and those of its commands that need torch. Only parsing lives here."""
