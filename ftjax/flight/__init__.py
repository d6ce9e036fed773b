"""Flying a ship through coasts and finite burns."""
