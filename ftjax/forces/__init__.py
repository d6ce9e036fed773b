"""What accelerates a coasting ship: the force laws, the plug-ins and the model."""
