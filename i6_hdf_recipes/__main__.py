"""``python -m i6_hdf_recipes`` is ``i6-hdf``."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
