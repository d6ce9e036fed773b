"""Files: saved plans, and the orbit formats that other tools exchange."""
