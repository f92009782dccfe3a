"""`status`: from the daemon if one answers, else from the outbox."""

import contextlib

from sidecar.daemon import client
from sidecar.delivery.outbox_file import OutboxFile
from sidecar.delivery.statuses import stopped_statuses
from sidecar.frontends.display import describe_backend, to_json
from sidecar.model.status import DaemonStatus, Status
from sidecar.system.home import Home


def show_status(*, as_json: bool) -> None:
    report = read_status(Home.current())
    if as_json:
        print(to_json(report, 2))
        return
    if daemon := report.daemon:
        silent = "" if daemon.answers else "; it does not answer, so it is stopping or frozen"
        print(f"Daemon: version {daemon.version}, pid {daemon.pid}, at {daemon.url}{silent}")
    else:
        print("Daemon: not running; dsh starts it when needed")
    for backend in report.backends:
        print("\n" + "\n".join(describe_backend(backend)))


def read_status(home: Home) -> Status:
    silent = None
    if daemon := client.running(home):
        with contextlib.suppress(client.NoAnswerError), client.Connection(home, daemon) as connection:
            return Status.parse(connection.call("status", seconds=10))
        silent = DaemonStatus(pid=daemon.process.pid, version=daemon.version, url=daemon.url, answers=False)
    with OutboxFile.peek(home.outbox) as file:
        return Status(daemon=silent, backends=list(stopped_statuses(file).values()) if file else [])
