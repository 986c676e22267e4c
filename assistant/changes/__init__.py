"""The one record of what was changed, which undo, redo and receipts read.

host.py      what it needs of the runtime and of a session
kinds.py     what a feature implements so that its changes can be taken back
record.py    notes a change before it is made
undo.py      takes a turn back, or makes it again
expiry.py    keeps the record within its bounds of age and size
files.py     the kind for files: writing, moving and deleting, one or thousands at once
seen.py      keeps a write from replacing what the model has not seen
recovery.py  settles what a kill cut off
units.py     keeps a repository or a database from being taken back in part

differences.py finds what a command changed in its layer, and applying.py turns that into edits.
Both know of git.py and databases.py.

`runtime/recorded_calls.py` notes the calls that cannot be taken back, and writes a turn's receipt.

They rest on store.py for the tables, and on edits.py, swap.py, disk.py and paths.py for files.
"""
