"""The steps of the eigensolvers that work on float64 vectors and small symmetric matrices."""

include "tridiagonal.pxi"
include "basis.pxi"
include "power.pxi"
