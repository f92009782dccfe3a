"""Encoded data becomes a placeholder, and no credential escapes by it."""

import base64
import random
import time
from urllib.parse import quote

import pytest

from sidecar.redaction import redact, without_data
from tests.redaction.labelled_samples import build

BYTES = random.Random(0).randbytes(22_501)
BASE64 = base64.b64encode(BYTES).decode()
WRAPPED = base64.encodebytes(BYTES).decode().strip()
BLOBS = {
    "uri": f"data:image/png;base64,{BASE64}",
    "short uri": f"data:image/gif;charset=utf-8;base64,{BASE64[:60]}",
    "wrapped uri": f"data:application/pdf;base64,{WRAPPED}",
    "svg uri": "data:image/svg+xml," + quote('<svg viewBox="0 0 9 9"><path d="M0 0h9v9z"/></svg>' * 9),
    "base64": BASE64,
    "base64 of text": base64.b64encode(b"The worker retried the upload, and wrote 12 rows. " * 40).decode(),
    "url-safe": base64.urlsafe_b64encode(BYTES).decode(),
    "wrapped": WRAPPED,
    "wrapped on Windows": WRAPPED.replace("\n", "\r\n"),
    "wrapped in JSON": WRAPPED.replace("\n", "\\n"),
    "hexadecimal": BYTES.hex(),
    "escapes": "".join(f"\\x{byte:02x}" for byte in BYTES),
}


@pytest.mark.parametrize("name", BLOBS)
@pytest.mark.parametrize("form", ["![logo]({}) The port is 8081.", '{"image": "{}"}', "图片{}如上", "See:\n{}\nDone\n"])
def test_data_goes_and_the_words_around_it_stay(name, form):
    assert without_data(form.replace("{}", BLOBS[name])) == form.replace("{}", "[data]")


@pytest.mark.parametrize(
    "template",
    [
        "It starts with data:image/png;base64,iVBORw0KGgo... and so on",
        "sha512-‹b86›==",
        "‹h40›⏎" * 20,
        "‹h64›  release.tar.gz⏎" * 20,
        "/srv/app/node_modules/some-package/lib" * 12,
        "tests/integration/payments/test_refund_is_sent_once_when_the_gateway_times_out⏎" * 9,
        "-" * 400,
        "x" * 400,
    ],
    ids=lambda template: template[:20],
)
def test_what_a_reader_may_need_stays(template):
    text = build(template).text
    assert without_data(text) == text


@pytest.mark.parametrize(
    "template",
    [
        "⟦eyJhbGciOiJSUzI1NiJ9.eyJ‹u900›.‹u342›⟧",
        "⟦eyJhbGciOiJIUzI1NiJ9.eyJ‹u900›.‹u43›⟧",
        "⟦‹BEGIN RSA›⏎" + "‹b64›⏎" * 20 + "‹b13›⏎‹END RSA›⟧",
        "⟦" + "‹b64›⏎" * 20 + "‹b13›⏎‹END RSA›⟧",
        "AWS_SESSION_TOKEN=⟦‹b700›⟧",
        "Authorization: Bearer ⟦‹a20›.‹u700›.‹a20›⟧",
    ],
    ids=lambda template: template[:20],
)
def test_a_long_credential_is_left_whole_for_the_rules(template):
    sample = build(template)
    assert without_data(sample.text) == sample.text
    assert sample.secrets[0][-40:-30] not in redact(sample.text)


@pytest.mark.parametrize("name", BLOBS)
@pytest.mark.parametrize("template", ["⏎password=⟦hunter2⟧", "⏎Password:⏎⟦hunter2⟧", " ⟦sk-‹a48›⟧", "&token=⟦‹a20›⟧"])
def test_a_credential_after_data_is_still_found(name, template):
    sample = build(template)
    assert redact(without_data(BLOBS[name] + sample.text)) == "[data]" + sample.expected


@pytest.mark.parametrize(
    "unit", ["a", "data:", "data:;base64,", "data:,%", "‹b59› ", "‹b64›⏎", "‹b64›⏎ !", "‹b300› ", "\\x"]
)
def test_time_is_linear(unit):
    def seconds(size):
        text = unit * (size // len(unit))
        started = time.process_time()
        without_data(text)
        return time.process_time() - started

    unit = build(unit).text
    seconds(4_000)
    assert any(seconds(64_000) < 64 * seconds(4_000) + 0.02 for _ in range(2))
