"""The outside world is a listener on loopback, which the test starts outside the sandbox."""

import socket

import pytest

from tests.rig.waiting import fifo
from tests.sandbox.systems import CURL


def test_there_is_none_until_it_is_granted(box, outside):
    server = outside("127.0.0.1")
    assert 'Call bash again with needs="network" and a reason' in box.run(f"{CURL} {server.url}").note
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        send = f"> /dev/udp/127.0.0.1/{datagrams.getsockname()[1]}"
        box.run(f"echo refused {send}")
        assert box.output(f"echo granted {send}; {CURL} {server.url}/a", network=True) == "/a"
        assert (datagrams.recv(100), len(server.seen)) == (b"granted\n", 1)


def test_allow_rules_open_just_their_hosts(box, outside):
    allowed, other = outside("127.0.0.2"), outside("127.0.0.3")
    box.bounds = {"hosts": {"*://127.0.0.2:*": "allow"}}
    assert box.output(f"{CURL} -d body '{allowed.url}/a?b'; {CURL} --proxytunnel {allowed.url}/c") == "/a?bbody/c"
    assert "Proxy-Authorization" not in allowed.seen[0]
    for way in ("", "--proxytunnel"):
        assert "refused the connection to 127.0.0.3. Call bash again" in box.run(f"{CURL} {way} {other.url}").note
    assert box.run(f"{CURL} --noproxy '*' {other.url}").code
    assert "407" in box.run(f"{CURL} --proxy ${{http_proxy#*@}} {allowed.url}").output
    assert other.seen == []


def test_deny_rules_hold_when_the_network_is_granted(box, outside):
    denied, other = outside("127.0.0.2"), outside("127.0.0.3")
    box.bounds = {"hosts": {"*://127.0.0.2:*": "deny"}}
    assert box.output(f"{CURL} {other.url}/a", network=True) == "/a"
    assert "rules keep the sandbox from reaching 127.0.0.2" in box.run(f"{CURL} {denied.url}", network=True).note
    assert box.run(f"{CURL} --noproxy '*' {denied.url}", network=True).code
    assert denied.seen == []


@pytest.mark.parametrize("network", [False, True])
def test_the_users_unix_sockets_are_out_of_reach_and_a_commands_own_work(project, box, network):
    connect = "python3 -c 'import socket as s, sys; {}s.socket(s.AF_UNIX).connect(sys.argv[1])' "
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(project.home / "s"))
        agent.listen()
        assert "Error" in box.run(connect.format("") + "~/s", network=network).output
    box.output(connect.format("a = s.socket(s.AF_UNIX); a.bind(sys.argv[1]); a.listen(); ") + "$TMPDIR/s")


def test_a_later_command_reaches_and_stops_an_earlier_ones_server(project, box):
    fifo(project / "gate")
    project.write({"page": "hello"})
    box.output("python3 -um http.server --bind 127.0.0.1 0 > gate 2>/dev/null & echo $! > pid")
    port = box.output("exec 3< gate; read -r _ _ _ _ _ port _ <&3; cat <&3 >/dev/null 2>&1 & echo $port")
    assert box.output(f"{CURL} http://127.0.0.1:{port}/page") == "hello"
    box.output("kill $(<pid); while kill -0 $(<pid) 2>/dev/null; do :; done")
    assert box.run(f"{CURL} http://127.0.0.1:{port}/page").code == 7
