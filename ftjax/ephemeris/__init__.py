"""Where the Moon and the Sun are: any source, fitted to one kind of polynomial table."""
