"""Analyses that write no record."""
