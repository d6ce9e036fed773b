"""Host-side planning: choices, retries and messages around the traced solver."""
