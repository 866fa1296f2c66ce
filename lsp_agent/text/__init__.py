"""Documents, positions, diffs and patches. Everything here is pure: no disk, no clock, no event loop."""
