"""`plan`, and the public `Plan` and `Flight`, whose methods may use every layer below."""
