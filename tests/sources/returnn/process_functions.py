"""What the tests run in RETURNN's process."""

import multiprocessing
import os
import signal
import sys
import time
import warnings

from i6_hdf_recipes import DataError, DataWarning
from i6_hdf_recipes.sources.returnn.process_child import send


def echo(*values):
    print("printed by RETURNN")
    warnings.warn("something was left out", DataWarning, stacklevel=1)
    send("sent")
    yield from values


def locations():
    import returnn

    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield returnn.__file__, _our_file(), pool.apply(_our_file)


def _our_file():
    return sys.modules["i6_hdf_recipes"].__file__


def fail(how):
    yield "first"
    if how == "refusal":
        raise DataError("the data is bad; mend it")
    if how == "error":
        return {}["no such key"]
    multiprocessing.get_context("fork").Process(target=time.sleep, args=(600,)).start()
    print("last words", flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def linger():
    worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=(600,))
    worker.start()
    yield os.getpid(), worker.pid
    time.sleep(600)
