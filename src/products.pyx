"""Matrix products that convert, centre and multiply each block while it is in cache.

BLAS would need a centred float copy of every block, and has no product of bytes. Here the
conversion is the packing step that a fast product needs anyway. Every function works on a range
of rows without the GIL; pcacore._linalg.products spreads the ranges over threads.
"""

include "reader.pxi"
include "slender.pxi"
include "square.pxi"
include "accumulate.pxi"
include "store.pxi"
include "few.pxi"
include "straight.pxi"
include "multiply.pxi"
include "normal.pxi"
include "kept.pxi"
include "quadratic.pxi"
include "map.pxi"
include "centring.pxi"
include "projected.pxi"
include "spectrum.pxi"
include "small.pxi"
