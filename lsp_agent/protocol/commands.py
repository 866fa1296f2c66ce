"""The commands that stand for the extension's methods in plain LSP."""

CHAT, CANCEL, UNDO, APPROVE, REJECT, ANSWER = (
    f"lsp-agent.{name}" for name in ("chat", "cancel", "undo", "approve", "reject", "answer")
)
RUN = "lsp-agent.run"
"""Carries a child server's command, as an editor runs only those that it was told of at the start."""
COMMANDS = (CHAT, CANCEL, UNDO, APPROVE, REJECT, ANSWER, RUN)
