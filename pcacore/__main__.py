"""``python -m pcacore``, which is the ``pcacore`` command."""

import sys

from pcacore.cli import main

if __name__ == "__main__":
    sys.exit(main())
