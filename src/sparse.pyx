"""Products of a compressed sparse matrix, read where it lies.

A line is a row of a CSR matrix or a column of a CSC one; the indices run across the lines. Every
function works on a range of lines without the GIL, and pcacore._linalg.sparse spreads the ranges
over threads.
"""

include "lines.pxi"
include "sweep.pxi"
include "project.pxi"
include "outer.pxi"
