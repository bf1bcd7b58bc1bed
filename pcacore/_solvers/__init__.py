"""Eigensolvers for an operand, each held to the same accuracy."""
