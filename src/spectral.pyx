"""The steps of the eigensolvers that work on float64 vectors and small symmetric matrices."""

include "eigenpairs.pxi"
include "basis.pxi"
include "power.pxi"
