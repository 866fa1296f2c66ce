"""Find and read what users bring, as data: instructions, skills, commands, profiles and MCP servers."""
