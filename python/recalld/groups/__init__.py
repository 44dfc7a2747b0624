"""NanoClaw groups: finding them, and the endpoints that their containers use."""
