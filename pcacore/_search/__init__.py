"""Exact nearest-neighbour and radius search."""
