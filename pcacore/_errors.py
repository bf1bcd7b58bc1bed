"""The exceptions that pcacore raises beside plain ValueError and TypeError."""


class NotFittedError(ValueError, AttributeError):
    """A model was asked for a result before it was fitted."""


class TooLargeError(ValueError, MemoryError):
    """A job needs more memory than the machine has, and was refused before it started."""


class ConvergenceError(RuntimeError):
    """An iteration could not reach the accuracy that pcacore promises."""


class ConvergenceWarning(UserWarning):
    """An iteration stopped at its limit. The result is usable, but had not settled."""
