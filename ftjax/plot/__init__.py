"""Pictures, drawn with matplotlib, which the `plot` extra brings."""
