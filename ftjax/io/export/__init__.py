"""Writing a flight as OEM, OPM and CSV files."""
