"""Playing in a browser, and studies with people."""
