"""The agents that recalld connects to: where they keep things, and what their hooks did."""
