"""The wire formats. Each is one request builder and one stream decoder, and neither does any I/O."""
