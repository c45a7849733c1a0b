"""A view as a profile for macOS's `sandbox-exec`, in which the last rule that matches wins."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

import psutil
from platformdirs import user_state_path

from swarm_tui.workspace import keeper
from swarm_tui.workspace.scratch import Scratch
from swarm_tui.workspace.view import View, real_home

_SYSTEM = (
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/System/iOSSupport"),
    *("/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java"),
    *("/Library/Preferences", "/Applications", "/private/var/db", "/private/var/select"),
)
_TEMPORARY = ("/private/tmp", "/private/var/tmp")
_BASICS = r"""(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-read-metadata file-map-executable)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/autofs_nowait"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-read* file-write-data file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_SERVICES = (
    *("system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "bsd.dirhelper"),
    "PowerManagement.control",
)
_NETWORK = """(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))"""
_NETWORK_SERVICES = (
    *("SystemConfiguration.DNSConfiguration", "SystemConfiguration.configd", "networkd"),
    *("trustd.agent", "ocspd", "SecurityServer"),
)


def seatbelt_profile(view: View, scratch: Scratch) -> str:
    copy = view.root.copy
    writable = [copy.tree if copy else view.writable, scratch.folder]
    borrowed = [*view.lent, Path(keeper.__file__)]
    borrowed += [source for _, source in view.caches if source]
    borrowed += [source for source, _ in copy.objects] if copy else []
    # Apple's own tools write to the user's temporary folder, whatever TMPDIR says.
    temporary = [*map(Path, _TEMPORARY), Path(gettempdir())]
    home = real_home()
    closed = [user_state_path("swarm-tui"), *([view.project] if copy else [])]
    # The state folder is closed before the copy and the scratch are opened inside it.
    hidden = [path for path in view.hidden if path not in scratch.folder.parents]
    rules = [
        _BASICS,
        _services(_SERVICES),
        _rule("allow file-read*", [*map(Path, _SYSTEM), *view.shown]),
        _rule("allow file-read* file-write*", temporary),
        _rule("deny file-read-data file-write*", [home, view.project]),
        _rule("allow file-read-data", [path for path in view.shown if path not in home.parents]),
        _rule("deny file-read-data file-write*", closed),
        _rule("allow file-read* file-read-data", borrowed),
        _rule("allow file-read* file-read-data file-write*", writable),
        _rule("allow network-bind network-outbound", writable if copy else [scratch.folder]),
        _rule("deny file-write*", sorted(view.protected)),
        _rule("deny file-read-data file-write*", [*hidden, *view.covered]),
        _rule("allow file-read* file-read-data", [file.source for file in view.home_files]),
        _rule("allow file-write*", [file.source for file in view.home_files if file.is_writable]),
    ]
    if view.has_network:
        rules += [_NETWORK, _services(_NETWORK_SERVICES)]
    else:
        # There is one loopback for the whole machine, so the user's own servers are named.
        rules += [f'(deny network-outbound (remote ip "localhost:{n}"))' for n in _open_ports()]
    return "\n".join(filter(None, rules))


def _rule(verdict: str, paths: Iterable[Path]) -> str:
    quoted = [json.dumps(str(path.resolve()), ensure_ascii=False) for path in paths]
    filters = " ".join(f"(subpath {text})" for text in quoted)
    # A rule with no filter would hold for every path.
    return f"({verdict} {filters})" if filters else ""


def _services(names: Iterable[str]) -> str:
    filters = " ".join(f'(global-name "com.apple.{name}")' for name in names)
    return f"(allow mach-lookup {filters})"


def _open_ports() -> list[int]:
    ports = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            for connection in process.net_connections("tcp"):
                if connection.status == psutil.CONN_LISTEN:
                    ports.add(connection.laddr.port)
    return sorted(ports)
