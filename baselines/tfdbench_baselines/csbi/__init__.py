"""CSBI, the conditional Schrödinger bridge imputer (Chen et al. 2023), in a reduced recipe."""
