"""Three-body orbits as places: the NRHO, the DRO and halos, corrected into the full force model."""
