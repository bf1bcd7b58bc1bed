"""The ``pcacore`` command's entry point. It lies outside the package, to run before its import."""

import signal


def main() -> int:
    """Import the command and run it. Until then there is nothing to undo, so Ctrl-C just exits."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from pcacore import cli

    signal.signal(signal.SIGINT, handler)
    return cli.main()
