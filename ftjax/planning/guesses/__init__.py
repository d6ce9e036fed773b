"""The families of impulsive routes. They are only first guesses: one solver serves them all."""
