"""The chat as Markdown, without an editor."""

from lsp_agent.agent import events
from lsp_agent.lsp.plain.page import ChatPage


def test_a_sub_agent_stays_in_view_through_a_retry_and_splits_no_sentence():
    page = ChatPage(str)
    reads = [
        event
        for name in "abcdefgh"
        for event in (events.ToolStarted(name, "read", f"[1] read {name}"), events.ToolEnded(name, "read", False, ""))
    ]
    begun = [events.Text("Void"), events.ToolStarted("one", "task", "[1] explore"), *reads]
    heard = [events.Text("One sen"), events.ToolStarted("i", "read", "[1] read i"), events.Text("tence.")]
    for event in (*begun, events.Retrying("Busy.", 1, 0), *heard):
        page.take("t", event)
    shown = page.markdown(None)
    assert "- 2 earlier calls\n- … `[1] explore`\n- ✓ `[1] read c`" in shown
    assert ("One sentence." in shown, "Void" in shown) == (True, False)
