"""The front ends that live in the daemon's process."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidecar.daemon.routes import Routes


def mount(routes: "Routes") -> None:
    # A daemon takes its lock before the slow imports.
    from sidecar.frontends import dsh_tools, slash
    from sidecar.frontends.web import panel
    from sidecar.frontends.web import routes as page

    dsh_tools.mount(routes)
    slash.mount(routes)
    page.mount(routes)
    panel.mount(routes)
