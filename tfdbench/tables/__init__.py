"""Read a user's table as series on a regular time grid, and write it back."""
