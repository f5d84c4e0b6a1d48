"""The user's own ssh, with their configuration, keys and host-key checks."""

from envprobe.hosts.address import Address
from envprobe.hosts.base import HostError
from envprobe.hosts.remote.connect import open_shell
from envprobe.hosts.remote.remote import RemoteHost

# Use no terminal and forward nothing, whatever is configured. Detect a dead link in a minute.
_OPTIONS = (
    *("-T", "-a", "-x", "-oClearAllForwardings=yes"),
    *("-oServerAliveInterval=15", "-oServerAliveCountMax=4"),
)
# OpenSSH before 7.6 refuses this option. IgnoreUnknown would replace the user's own list of those.
_NO_COMMAND = "-oRemoteCommand=none"
_ADVICE = {
    r"Permission denied \(|Too many authentication": "the login was refused",
    "Host key verification failed": "its host key is unknown or has changed; log in with ssh first",
    "Could not resolve|Connection refused|timed out|No route|unreachable": "it cannot be reached",
}


def open_ssh(address: Address, python: str | None) -> RemoteHost:
    user = ["-l", address.user] if address.user else []
    port = ["-p", str(address.port)] if address.port else []
    # One plain word means the same to every login shell, csh and fish included.
    arguments = [*_OPTIONS, *user, *port, "--", address.name, "sh"]
    try:
        return open_shell(["ssh", _NO_COMMAND, *arguments], python, _ADVICE)
    except HostError as error:
        if "bad configuration option: remotecommand" not in str(error).lower():
            raise
    return open_shell(["ssh", *arguments], python, _ADVICE)
