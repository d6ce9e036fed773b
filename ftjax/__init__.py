"""A differentiable Earth-Moon trajectory optimiser. Importing it turns on JAX's float64."""
