"""What outlasts a session: the user's preferences, and a project's conventions and decisions.

A memory reaches every later session, so it comes only from the user's own words, or with their consent.
"""
