"""One module for each view. A view sends requests, and gives their replies to a template."""
