"""Places that follow a list of states."""
