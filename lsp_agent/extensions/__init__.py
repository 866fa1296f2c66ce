"""Find and read what users bring, as data: instructions, skills, profiles, prompts, MCP servers and plugins."""
