"""The one truth about files: open buffers over the disk, and the one way to change either."""
