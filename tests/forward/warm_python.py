"""
A Python that has already imported PyTorch, which is most of the time of a small forward pass.

A server imports it once. The tests' executable hands its streams, folder, arguments and environment to a fork of
that server. The server imports nothing of RETURNN, so each pass loads and runs the real one from its start.
"""

import atexit
import functools
import os
import subprocess
import sys
import tempfile

_CLIENT = """#!{python} -S
import array, marshal, os, socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect({address!r})
streams = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0, 1, 2]))]
connection.sendmsg([marshal.dumps((os.getcwd(), sys.argv[1:], dict(os.environ)))], streams)
status = connection.recv(1)
sys.exit(status[0] if status else 137)
"""

_SERVER = """
import array, contextlib, gc, marshal, os, runpy, select, socket, sys, traceback
import i6_hdf_recipes, torch, torch.utils.cpp_extension, torch.utils.data
assert "returnn" not in sys.modules
gc.freeze()  # RETURNN collects garbage as it loads a model.
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1])
server.listen()
print(flush=True)
while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:  # It ends with the tests.
    connection, _ = server.accept()
    message, ((_, _, packed),), _, _ = connection.recvmsg(2**17, 1024)
    streams = array.array("i", packed)
    if not os.fork():
        os.setsid()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        folder, sys.argv, environment = marshal.loads(message)
        os.chdir(folder)
        os.environ.update(environment)
        sys.path[0], status = os.path.dirname(sys.argv[0]), 0
        if not sys.argv[0].endswith("process_main.py"):  # A worker of Sisyphus must load these with its own settings.
            for name in [name for name in sys.modules if name.startswith(("i6_hdf_recipes", "sisyphus"))]:
                del sys.modules[name]
        try:
            runpy.run_path(sys.argv[0], run_name="__main__")
        except SystemExit as end:
            status = int(bool(end.code))
        except Exception:
            traceback.print_exc()
            status = 1
        finally:
            sys.stdout.flush()
            with contextlib.suppress(OSError):
                connection.send(bytes([status]))
            os.killpg(0, 9)  # RETURNN has started helpers that would keep the streams open.
    for stream in [*streams, connection.detach()]:
        os.close(stream)
"""


@functools.lru_cache
def warm_python():
    """The path of the executable. It takes the absolute path of a script, and its arguments."""
    folder = tempfile.TemporaryDirectory()
    address, client = os.path.join(folder.name, "socket"), os.path.join(folder.name, "python")
    server = subprocess.Popen([sys.executable, "-c", _SERVER, address], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(lambda: (server.communicate(), folder.cleanup()))
    assert server.stdout.readline()
    with open(client, "w") as file:
        file.write(_CLIENT.format(python=sys.executable, address=address))
    os.chmod(client, 0o755)
    return client
