"""Hold a command to what the guard granted it, by the means that the system has."""
