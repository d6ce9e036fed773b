"""The shooting problem and its solution, traced from end to end."""
