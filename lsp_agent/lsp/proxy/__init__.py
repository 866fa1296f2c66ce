"""Stand between the editor and the real language servers."""
