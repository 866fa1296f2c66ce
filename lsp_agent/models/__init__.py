"""Providers, their wire format and their prices."""
