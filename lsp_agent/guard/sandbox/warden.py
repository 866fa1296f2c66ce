"""Run one command under Landlock, and stand in for the namespaces that it lacks: `warden PLAN COMMAND...`

Three processes take part. The first waits for the command's exit code and passes it on. Its child, the warden, adopts
all that the command leaves behind, and ends it if the first is killed or the agent goes. The warden also answers the
calls that the filter refers to it, so that commands reach each other's servers and processes and nobody else's.

This runs as a script before every command, so it imports nothing of ours, and only what loads quickly.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import ctypes
import errno
import marshal
import os
import select
import struct
import sys

assert sys.platform == "linux"

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _PIDFD_OPEN, _PIDFD_GETFD = 444, 445, 446, 434, 438
_OLDEST_ABI = 6  # The first that holds signals.
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE, _IOCTL = 1, 2, 4, 8, 1 << 14, 1 << 15
_ALL_RIGHTS, _MAKE_DEVICES, _ALL_SCOPES = 0xFFFF, 1 << 6 | 1 << 11, 3
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL
_SET_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 36, 38
_WITH_LISTENER, _UNINTERRUPTED = 1 << 3, 1 << 5
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_LISTENING = b"0A"
_CANNOT_START = 126

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: object) -> int:
    result: int = getattr(_libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class _Plan:
    readable: list[str]
    writable: list[str]
    network: bool
    filter: bytes
    calls: dict[str, int]
    store: str

    def __init__(self, file: str) -> None:
        vars(self).update(marshal.loads(_read(file)))


def _restrict(plan: _Plan) -> int:
    """Confine this process for good. Returns the descriptor on which its referred calls arrive."""
    if _call("syscall", _CREATE_RULESET, 0, 0, 1) < _OLDEST_ABI:
        raise OSError("this kernel's Landlock is too old")
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("QQQ", _ALL_RIGHTS, 0, _ALL_SCOPES), 24, 0)
    grants = {_READ_FOLDER: ["/"], _EXECUTE | _READ_FILE: plan.readable, _ALL_RIGHTS & ~_MAKE_DEVICES: plan.writable}
    for rights, paths in grants.items():
        for path in paths:
            try:
                place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            except OSError:
                continue
            rule = struct.pack("=Qi", rights if os.path.isdir(place) else rights & _FILE_RIGHTS, place)
            _libc.syscall(_ADD_RULE, ruleset, 1, rule, 0)  # If it fails, the path is only not granted.
            os.close(place)
    _call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    steps = ctypes.create_string_buffer(plan.filter)
    program = struct.pack("HP", len(plan.filter) // 8, ctypes.addressof(steps))
    return _call("syscall", plan.calls["seccomp"], 1, _WITH_LISTENER | _UNINTERRUPTED, program)


class _Referee:
    """Makes each allowed call itself, since the caller could change an address after we had read it.

    Containers often forbid borrowing a descriptor, and there the caller has to be let through.
    """

    def __init__(self, plan: _Plan, referrals: int) -> None:
        self._plan, self._referrals = plan, referrals
        self._judges = {plan.calls[name]: getattr(self, f"_{name}") for name in ("connect", "listen", "kill")}
        try:
            os.close(_borrow(os.getpid(), referrals))
            self._borrows = True
        except OSError:
            self._borrows = False

    def take(self) -> None:
        referral = ctypes.create_string_buffer(80)
        if _libc.ioctl(self._referrals, ctypes.c_ulong(_RECEIVE), referral) == 0:
            _thread.start_new_thread(self._answer, struct.unpack_from("QI4xi12xi4xQi", referral))

    def _answer(self, ticket: int, caller: int, call: int, *arguments: int) -> None:
        """A judge returns whether it has made the call."""
        try:
            error, goes_ahead = 0, not self._judges[call](caller, *arguments)
        except Exception as failure:
            error, goes_ahead = getattr(failure, "errno", None) or errno.EINVAL, False
        _libc.ioctl(self._referrals, ctypes.c_ulong(_SEND), struct.pack("QqiI", ticket, 0, -error, goes_ahead))

    def _connect(self, caller: int, descriptor: int, pointer: int, length: int) -> bool:
        opened = [os.open(f"/proc/{caller}/mem", os.O_RDONLY)]
        try:
            address = os.pread(opened[0], min(length, 128), pointer)
            family = int.from_bytes(address[:2], sys.byteorder)
            if family == _socket.AF_UNIX:
                name = os.fsdecode(address[2:].partition(b"\0")[0])
                opened.append(os.open(os.path.join(f"/proc/{caller}/cwd", name), os.O_PATH))
                pinned = f"/proc/self/fd/{opened[-1]}"
                if not name or not os.readlink(pinned).startswith(tuple(f"{path}/" for path in self._plan.writable)):
                    raise OSError(errno.EACCES, name)
                address = address[:2] + pinned.encode()
            elif family in (_socket.AF_INET, _socket.AF_INET6) and not self._plan.network:
                self._require_own_server(address[4:8] if family == _socket.AF_INET else address[8:24], address[2:4])
            if self._borrows:
                opened.append(_borrow(caller, descriptor))
                _call("connect", opened[-1], address, len(address))
            return self._borrows
        finally:
            for each in opened:
                os.close(each)

    def _require_own_server(self, host: bytes, port: bytes) -> None:
        host = host.removeprefix(bytes(10) + b"\xff\xff")
        if not (host[0] == 127 if len(host) == 4 else int.from_bytes(host) == 1) and any(host):
            raise OSError(errno.ENETUNREACH, host)
        servers = [inode for number, inode in listeners() if number == int.from_bytes(port)]
        if not servers or not all(os.path.exists(_record(self._plan.store, inode)) for inode in servers):
            raise OSError(errno.ECONNREFUSED, host)

    def _listen(self, caller: int, descriptor: int, backlog: int, _: int) -> bool:
        if not self._borrows:
            enrol(self._plan.store, os.stat(f"/proc/{caller}/fd/{descriptor}").st_ino)
            return False
        server = _socket.socket(fileno=_borrow(caller, descriptor))
        try:
            if server.family != _socket.AF_UNIX:
                device = (_socket.SOL_SOCKET, _socket.SO_BINDTODEVICE)
                if not self._plan.network and server.getsockopt(*device, 16) != b"lo\0":
                    server.setsockopt(*device, b"lo")
                enrol(self._plan.store, os.fstat(server.fileno()).st_ino)
            server.listen(ctypes.c_int(backlog).value)
        finally:
            server.close()
        return True

    def _kill(self, caller: int, target: int, number: int, _: int) -> bool:
        """Landlock lets a command signal only its own processes, so those of other commands are signalled for it."""
        if _is_warden(abs(target)):
            return False
        warden = next(filter(_is_warden, _ancestors(abs(target))), None)
        if warden in (None, os.getpid()):
            return False
        os.kill(target, ctypes.c_int(number).value)
        return True


def listeners() -> list[tuple[int, int]]:
    """The port and inode of each TCP server in our network. The kernel lists them before all other sockets."""
    found = []
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table, "rb") as lines:
            next(lines)
            for fields in map(bytes.split, lines):
                if fields[3] != _LISTENING:
                    break
                found.append((int(fields[1].rpartition(b":")[2], 16), int(fields[9])))
    return found


def enrol(store: str, inode: int) -> None:
    """Make a server reachable from every command."""
    os.close(os.open(_record(store, inode), os.O_CREAT, 0o600))


def _record(store: str, inode: int) -> str:
    return f"{store}/server-{inode}"


def _borrow(thread: int, descriptor: int) -> int:
    """A Python that is built for old systems, as conda's is, has no `os.pidfd_open`."""
    handle = _call("syscall", _PIDFD_OPEN, thread, os.O_EXCL)  # The flag is PIDFD_THREAD.
    try:
        return _call("syscall", _PIDFD_GETFD, handle, descriptor, 0)
    finally:
        os.close(handle)


def _read(file: str) -> bytes:
    try:
        with open(file, "rb") as opened:
            return opened.read()
    except OSError:
        return b""


def _is_warden(pid: int) -> bool:
    return _read(f"/proc/{pid}/cmdline").split(b"\0")[3:4] == [os.fsencode(sys.argv[0])]


def _ancestors(pid: int) -> list[int]:
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    return [int(fields[1]), *_ancestors(int(fields[1]))] if fields else []


def _become_command(plan: _Plan, command: list[str], warden: _socket.socket) -> None:
    referrals = struct.pack("i", _restrict(plan))
    warden.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, referrals)])
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    os.execv(command[0], command)


def _become_warden(plan: _Plan, command: list[str], first: _socket.socket) -> None:
    _call("prctl", _SET_SUBREAPER, 1, 0, 0, 0)
    lifeline = os.open(f"{plan.store}/lifeline", os.O_RDONLY | os.O_NONBLOCK)
    ours, theirs = _socket.socketpair()
    if not (child := os.fork()):
        _become_command(plan, command, theirs)
    theirs.close()
    os.setsid()  # To survive the killing of the session, and finish it.
    for stream in (1, 2):
        os.dup2(0, stream)
    _, attached, _, _ = ours.recvmsg(1, 64)
    if not attached:
        return
    referrals = struct.unpack("i", attached[0][2])[0]
    _thread.start_new_thread(_reap, (child, first))
    referee, watched = _Referee(plan, referrals), [lifeline, referrals, first.fileno()]
    while lifeline not in (ready := select.select(watched, [], [])[0]):
        if referrals in ready:
            referee.take()
        if first.fileno() in ready:
            if not first.recv(1):
                break
            watched.pop()
    while True:  # Until `_reap` finds nobody left.
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            if os.getpid() in _ancestors(pid):
                _libc.kill(pid, _signal.SIGKILL)


def _reap(command: int, first: _socket.socket) -> None:
    while True:
        try:
            pid, status = os.wait()
        except ChildProcessError:
            os._exit(0)
        if pid == command:
            code = os.waitstatus_to_exitcode(status)
            _libc.send(first.fileno(), bytes([code if code >= 0 else 128 - code]), 1, 0)


def _main() -> int:
    ours, theirs = _socket.socketpair()
    if not os.fork():
        ours.close()
        try:
            _become_warden(_Plan(sys.argv[1]), sys.argv[2:], theirs)
        except OSError as error:
            os.write(2, f"{error}\n".encode())
        return _CANNOT_START
    theirs.close()
    code = ours.recv(1)
    _libc.send(ours.fileno(), b".", 1, 0)  # Tells the warden that we were not killed.
    return code[0] if code else _CANNOT_START


if __name__ == "__main__":
    os._exit(_main())
