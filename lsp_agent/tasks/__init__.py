"""Durable and scheduled work: tasks, which pursue a goal until a gate command passes, and batches."""
