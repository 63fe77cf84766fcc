"""
The script that RETURNN's Python is started with. It loads this package, which that Python may lack.

It is a file, not code after ``-c``, because the scripts that start Python in a container often split their arguments.
"""

import os
import runpy
import sys


def _main() -> int:
    # The standard streams are the pipes to the parent. Move them aside, out of the way of what RETURNN prints or reads.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    here = os.path.dirname(os.path.realpath(__file__))
    if here in sys.path:  # Python has put it there, and our dataset.py would hide a user's module of that name.
        sys.path.remove(here)
    bootstrap = runpy.run_path(os.path.normpath(os.path.join(here, "..", "..", "support", "bootstrap.py")))
    sys.path.insert(0, bootstrap["IMPORT_FOLDER"])
    from i6_hdf_recipes.sources.returnn.process_child import serve

    return serve(requests, answers)


if __name__ == "__main__":
    sys.exit(_main())
