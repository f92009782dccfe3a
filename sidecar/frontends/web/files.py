"""The page's files, and the headers that confine them."""

from pathlib import Path
from typing import Literal

from sidecar.daemon.admission import HttpError

STATIC = Path(__file__).with_name("static")
# Not from `mimetypes`, which on Windows believes whatever the registry says of .js.
CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def read_file(path: str) -> tuple[str, str]:
    """The text and the type of what is served at a path."""
    served = (file for file in STATIC.rglob("*") if file.suffix in CONTENT_TYPES)
    files = {f"/ui/static/{file.relative_to(STATIC).as_posix()}": file for file in served}
    if not (file := (files | {"/": STATIC / "index.html"}).get(path)):
        raise HttpError(404, "Not Found")
    return file.read_text("utf-8"), f"{CONTENT_TYPES[file.suffix]}; charset=utf-8"


def headers(framed_by: Literal["'none'", "'self'"]) -> dict[str, str]:
    return {
        "Content-Security-Policy": (
            "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
            f"base-uri 'none'; form-action 'none'; frame-ancestors {framed_by}; "
            "require-trusted-types-for 'script'; trusted-types 'none'"
        ),
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
