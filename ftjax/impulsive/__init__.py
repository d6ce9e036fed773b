"""Impulsive transfers on conics, in closed form: what prices and first guesses are made of."""
