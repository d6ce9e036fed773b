"""Monte Carlo on a plan: many flights with errors, open loop or guided."""
