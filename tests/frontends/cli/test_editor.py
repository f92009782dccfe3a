import pytest

from sidecar.frontends.cli.editor import split_command


@pytest.mark.parametrize(
    ("command", "windows", "words"),
    [
        (r'"C:\Program Files\Ed\ed.exe" --wait', True, [r"C:\Program Files\Ed\ed.exe", "--wait"]),
        (r"\\tools\ed.exe -n", True, [r"\\tools\ed.exe", "-n"]),
        (r"/opt/my\ ed 'a b'", False, ["/opt/my ed", "a b"]),
    ],
)
def test_the_editors_command_loses_its_quotes(command, windows, words):
    assert split_command(command, windows=windows) == words
