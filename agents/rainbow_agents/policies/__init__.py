"""The kinds of policy, and what lets one sit at a table."""
