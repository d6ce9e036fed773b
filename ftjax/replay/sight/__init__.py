"""What a flight or a place sees of the Sun, and what sees it from the ground."""
