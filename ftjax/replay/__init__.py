"""Flying a plan as it stands: its replay, its events, and edits to it."""
