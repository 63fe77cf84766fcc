"""
A Python that has its large imports behind it, which take longer than the work of most tasks and trainings here.

A server imports them once. The executable hands its arguments, folder, variables and streams to a fork of that server,
which then runs the real Sisyphus or RETURNN from the start.
"""

import atexit
import functools
import os
import subprocess
import sys
import tempfile

from example_configs.checkouts import find_sisyphus, sisyphus_environment
from tests.environments import other_python

_CLIENT = """#!{python} -S
import _socket, array, marshal, os, sys
connection = _socket.socket(_socket.AF_UNIX)
connection.connect({address!r})
streams = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, array.array("i", [0, 1, 2]))]
connection.sendmsg([marshal.dumps((os.getcwd(), dict(os.environ), sys.argv[1:]))], streams)
sys.exit(connection.recv(1)[0])
"""

_SERVER = """
import array, contextlib, gc, importlib, marshal, os, runpy, select, socket, sys
for module in sys.argv[2:]:
    importlib.import_module(module)
gc.freeze()  # Or each fork would copy all pages as it collects.
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1])
server.listen()
print(flush=True)
while True:
    if sys.stdin in select.select([server, sys.stdin], [], [])[0]:  # It ends with the tests.
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:  # So their CPU time counts as that of the tests.
                pass
        sys.exit()
    connection, _ = server.accept()
    message, ((_, _, packed),), _, _ = connection.recvmsg(2**17, 1024)
    streams = array.array("i", packed)
    if not os.fork():
        break
    for stream in [*streams, connection.detach()]:
        os.close(stream)
os.setsid()
if child := os.fork():
    status = os.waitpid(child, 0)[1]
    connection.send(bytes([128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)]))
    os.killpg(0, 9)  # RETURNN starts helpers that would keep the streams open.
for number, stream in enumerate(streams):
    os.dup2(stream, number)
folder, variables, arguments = marshal.loads(message)
os.chdir(folder)
os.environ.clear()
os.environ.update(variables)
if arguments[0] == "-m":
    sys.path[0], sys.argv = folder, arguments[1:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
else:
    sys.path[0], sys.argv = os.path.dirname(os.path.realpath(arguments[0])), arguments
    runpy.run_path(sys.argv[0], run_name="__main__")
"""

_MODULES = {
    "worker": ["asyncio", "psutil", "av", "soundfile", "i6_hdf_recipes.cli"],
    "forward": ["i6_hdf_recipes", "torch.utils.cpp_extension", "torch.utils.data"],
    "training": ["h5py", "torch._dynamo", "matplotlib.pyplot"],
}


@functools.lru_cache
def warm_python(use="worker"):
    """The path of the executable. The one for trainings is a Python that lacks this package."""
    folder = tempfile.TemporaryDirectory()
    address, client = os.path.join(folder.name, "socket"), os.path.join(folder.name, "python")
    python, environment, modules = sys.executable, sisyphus_environment(), _MODULES[use]
    if use == "forward":
        environment = dict(os.environ)  # Sisyphus's checkout has a package "tests" too, which would hide ours.
    elif use == "training":
        python = other_python(os.path.join(folder.name, "env"))
        environment["PYTHONPATH"] = str(find_sisyphus())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([python, "-c", _SERVER, address, *modules], cwd=folder.name, env=environment, **pipes)
    atexit.register(lambda: (server.communicate(), folder.cleanup()))
    assert server.stdout.readline()
    with open(client, "w") as file:
        file.write(_CLIENT.format(python=sys.executable, address=address))
    os.chmod(client, 0o755)
    return client


def warm_workers():
    """A line of settings, with which Sisyphus starts its workers in that Python."""
    return f"\nSIS_COMMAND = {[warm_python(), '-m', 'sisyphus']!r}\n"
