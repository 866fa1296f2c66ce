"""What the tools that run programs share: starting one, keeping its output, and what it leaves to the next."""
