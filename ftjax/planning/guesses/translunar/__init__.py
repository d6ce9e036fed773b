"""Routes between an Earth orbit and a lunar one: TLI and LOI, or TEI and its capture."""
