"""The `agent/*` extension to LSP: its messages and its method table. `docs/protocol.md` is tested against it."""

VERSION = 1
