"""Procrustes fits of 2-D and 3-D shapes, their mean, its pose, and its tangent plane.

A few shapes are read and turned on their side, so that every step, the best turn included, is the
scalar formula applied to whole vectors. They stay in cache until they are written back: memory
sees one read and one write of each. All arithmetic is float64.
"""

include "rotation.pxi"
include "clouds.pxi"
include "superimpose.pxi"
include "consensus.pxi"
include "pose.pxi"
