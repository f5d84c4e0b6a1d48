"""The options that ssh is given, with a stand-in for the client."""

import os

import pytest

from envprobe.hosts.address import parse_address
from envprobe.hosts.remote.ssh import open_ssh
from tests.support.remote_hosts import stand_in

BEFORE_7_6 = """case "$*" in *RemoteCommand*)
    echo "command-line: line 0: Bad configuration option: remotecommand" >&2; exit 255
esac"""


@pytest.mark.parametrize(("check", "given"), [("", [True]), (BEFORE_7_6, [True, False])])
def test_a_client_that_does_not_know_remote_command(tmp_path, monkeypatch, check, given):
    stand_in(tmp_path, "ssh", f'echo "$*" >> "{tmp_path}/calls"\n{check}\nexec sh')
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    open_ssh(parse_address("ssh://board"), None).close()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert ["RemoteCommand=none" in call for call in calls] == given
