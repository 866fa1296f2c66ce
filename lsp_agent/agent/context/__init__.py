"""Keep a long session within its model's context, without losing its task or its cache."""
