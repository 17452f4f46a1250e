"""Batches, optimisers and the trainer that every network shares."""
