"""The user's hooks, as a turn meets them: when each fires, and what it is shown. `guard` runs them."""
