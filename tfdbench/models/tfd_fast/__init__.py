"""tfd-fast, which is ours and not the paper's: a context encoder, and a light diffusion head."""
