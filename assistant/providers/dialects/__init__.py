"""How servers and models differ, though they claim one protocol. Add what you learn here.

- `errors`: how a failure is worded, and where a wait is named
- `fields`: which parts of a request a server rejects or demands
- `endings`: how a stream says why it ended
- `reasoning`: how reasoning is marked inside the text
- `written_calls`: tool calls that a model writes as text
- `withholding`: how those begin, so that they do not stream to the owner
- `schemas`: which JSON Schemas a server takes
"""
