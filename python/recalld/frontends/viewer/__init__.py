"""`recall ui`: web pages over the typed API, served by a process of their own."""
