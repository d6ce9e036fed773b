"""The ways to advance a system by one step."""
