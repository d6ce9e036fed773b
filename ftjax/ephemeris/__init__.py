"""Where the Moon and the Sun are: any source, as one kind of polynomial table."""
