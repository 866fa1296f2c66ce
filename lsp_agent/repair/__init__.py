"""Fixes that a language server has confirmed before the user sees them."""
