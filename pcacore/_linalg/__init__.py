"""Threaded products, eigenpairs and orthonormal bases. Vectors are rows throughout."""
