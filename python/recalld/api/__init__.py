"""The one typed API: the table of operations, and the check of rights."""
