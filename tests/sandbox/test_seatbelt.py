"""Only the profile's text: nothing here runs it."""

from lsp_agent.guard.sandbox.layout import Layout
from lsp_agent.guard.sandbox.seatbelt import profile_arguments


def test_deeper_paths_come_later_and_names_stay_out_of_the_profile(tmp_path):
    odd = tmp_path.resolve() / '")) (allow default) ;'
    odd.touch()
    layout = Layout()
    layout.hide([odd])
    layout.give("write", [odd.parent])
    _, profile, *parameters = profile_arguments(layout)
    assert parameters == [f"-DP0={odd.parent}", f"-DP1={odd}"]
    assert "allow default" not in profile
    assert profile.count("(") == profile.count(")")
    assert '(allow file-read-data file-write* (subpath (param "P0")))' in profile
    assert profile.endswith('(deny file-read-data file-write* network-outbound (subpath (param "P1")))')


def test_only_loopback_without_the_network():
    assert ['"*:*"' in profile_arguments(Layout(network=network))[1] for network in (False, True)] == [False, True]
