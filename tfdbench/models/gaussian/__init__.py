"""The windowed Gaussian conditional."""
