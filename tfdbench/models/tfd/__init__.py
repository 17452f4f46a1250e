"""TFD, the time-frequency diffusion imputer."""
