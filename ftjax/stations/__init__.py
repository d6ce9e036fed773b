"""Places that a ship can dock at: station-kept orbits, L1 and the five named stations."""
