"""The public interface for plugins. Nothing else in this package, or in `lsp_agent`, is promised to stay."""

from lsp_agent.plugins.interface import ChatRequest, ChatResponse, Plugin, Prompt, RefusalError

__all__ = ["ChatRequest", "ChatResponse", "Plugin", "Prompt", "RefusalError"]
