"""A table of candidates as multiple-shooting problems, and their solves."""
