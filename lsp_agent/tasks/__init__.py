"""Durable and scheduled work: a goal, pursued until a gate command passes."""
