"""The `run` driver: plan a grid, cache its fits and execute them."""
