"""Credentials that only their place gives away: in a Kubernetes Secret, a call or a command."""

import pytest

from sidecar.redaction import redact
from tests.redaction.labelled_samples import build

SECRETS = [
    "kind: Secret⏎metadata:⏎  name: shop⏎type: Opaque⏎data:⏎  user: ⟦YWRtaW4=⟧⏎  dsn: ⟦cGc6Ly9kYg==⟧ # db",
    "apiVersion: v1⏎data:⏎  a: ⟦czNjcjN0⟧⏎⏎  # b⏎  .b: '⟦czNjcjN0⟧'⏎kind: Secret⏎metadata:⏎  name: shop⏎Why?",
    "kind: Secret⏎stringData:⏎  app.ini: |⏎    ⟦[db]⏎    dsn = orders⟧⏎  motto: ⟦open sesame⟧⏎immutable: true",
    "kind: Secret⏎data:⏎  a: ⟦czNjcjN0⟧⏎---⏎data:⏎  level: debug⏎kind: ConfigMap",
    "items:⏎- data:⏎    level: debug⏎  kind: ConfigMap⏎- data:⏎    a: ⟦czNjcjN0⟧⏎  kind: Secret⏎kind: List",
    "+kind: Secret⏎+data:⏎-  a: ⟦b2xkb25l⟧⏎+  a: ⟦czNjcjN0⟧",
    "     9\tkind: Secret⏎    10\tdata:⏎    11\t  a: ⟦czNjcjN0⟧",
    "type: kubernetes.io/dockerconfigjson⏎data:⏎  .dockerconfigjson: ⟦eyJhdXRo‹b120›⟧",
    '{⏎  "data": {⏎    "a": "⟦czNjcjN0⟧",⏎    "b": "⟦b2xkb25l⟧"⏎  },⏎  "kind": "Secret"⏎}',
    '{"apiVersion":"v1","data":{"a":"⟦czNjcjN0⟧","b":"⟦b2xkb25l⟧"},"kind":"Secret","metadata":{"name":"shop"}}',
    r'"{\"kind\":\"Secret\",\"data\":{\"a\":\"⟦czNjcjN0⟧\"}}"',
    "kind: Secret⏎data: {a: ⟦czNjcjN0⟧, b: ⟦b2xkb25l⟧}",
    "kubectl create secret generic shop \\⏎  --from-literal=smtp=⟦Tr1cky99⟧ -n shop",
    'ftp = FTP("host", "me", "⟦S3cr3tPw9⟧")',
    "ftplib.FTP_TLS('files.acme.io', 'me', '⟦opensesame⟧', timeout=5)",
    'ssh.connect("10.0.0.4", 22, "ops", "⟦hunter2⟧")',
    'MySQLdb.connect(host, user, "⟦S3cr3tPw9⟧", "shop2")',
    "new Sequelize('shop', 'app', '⟦Winter2024!⟧', {⏎  host: 'db'⏎})",
    'Connection(server, "cn=admin,dc=acme", "⟦l3tm31n!⟧")',
    'yagmail.SMTP(⏎    "me@acme.io",⏎    "⟦qwer1234⟧",⏎)',
    'client = Client("⟦‹h32›⟧")',
    'seed_user("admin", "⟦Winter2024!⟧")',
    "rabbitmqctl change_password app ⟦hunter2⟧",
    "wpa_passphrase Home ⟦hunter2024⟧",
    r"net use Z: \\nas\share /user:me ⟦Hunter2!⟧",
    "127.0.0.1:6379> AUTH ⟦hunter2⟧",
]
LOOK_ALIKES = [
    "kind: ConfigMap⏎data:⏎  level: debug⏎---⏎kind: Secret⏎metadata:⏎  name: shop",
    "kind: Secret⏎data:⏎  a: {{ .Values.a | b64enc }}⏎  b: <base64 of it>⏎  c: ${C}⏎  d: ''",
    "kind: SecretStore⏎data:⏎  level: debug",
    "kind: ExternalSecret⏎spec:⏎  target:⏎    kind: Secret⏎  data:⏎    - remoteRef: shop",
    "kubectl create configmap shop --from-literal=level=verbose1",
    'FTP("host", "me", password)',
    'connect("localhost", "shop", "utf8mb4")',
    'client.get("/users", "application/json")',
    'client.put_object("logs-2024", "report2024.csv")',
    'conn.execute("SELECT 1", "user123")',
    'api.call("s3", "listObjectsV2")',
    'grant("admin", "orders")',
    'socket.connect("db.acme.io", "5432")',
    "Cache restored from key: node-cache-Linux-x64-npm-‹h64›",
    "The server answers AUTH LOGIN with 334",
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("template", SECRETS)
def test_the_credential_goes_and_the_rest_stays(template, line_end):
    sample = build(template.replace("⏎", line_end))
    assert redact(sample.text) == sample.expected


@pytest.mark.parametrize("template", LOOK_ALIKES)
def test_a_look_alike_stays(template):
    text = build(template).text
    assert redact(text) == text
