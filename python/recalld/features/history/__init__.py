"""The store of what memory files held, and of each change to a fact.

One SQLite file holds every place's history. For a startup file, `texts` has the newest text and
`versions` the way back from each save. `changes` lists the facts that were added, replaced or
removed, with what an undo needs; `words` finds them, and `facts` says when each current one was
learnt. A command records the text that it found, writes, and then records its own change, so a
crash in between costs only the author's name.
"""
