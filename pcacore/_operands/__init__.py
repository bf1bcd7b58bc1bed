"""The seam between solvers and storage: one operand class for each kind of data."""
