"""The plain case: two burns and seven unknowns."""
