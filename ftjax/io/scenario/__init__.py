"""The scenario file: a ship, a model, places and limits, in TOML."""
