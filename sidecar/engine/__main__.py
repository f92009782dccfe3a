import argparse
import gc

parser = argparse.ArgumentParser(prog="python -m sidecar.engine", description="The built-in memory bridge.")
parser.add_argument("--host", default="127.0.0.1")
parser.add_argument("--port", type=int, default=0)
parser.add_argument("--recommended", action="store_true", help="part of every bridge's command line; changes nothing")
arguments = parser.parse_args()
# dsh may be waiting. The server collects again once it serves.
gc.disable()

from sidecar.engine.server import run  # noqa: E402

run(arguments.host, arguments.port)
