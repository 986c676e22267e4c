"""Whether a tool call may run, and what holds it in when it does.

To follow one call, read in this order:

    needs.py      a tool says what the call would touch: a file, a command, an address
    gate.py       `Gate.decide` gives allow, ask or deny, in six steps
    policy.py     holds each of those things against the owner's rules
    defaults.py   says what happens when no rule does

They rest on:

    caller.py     the protocols by which the gate knows a session and what sessions share
    rules.py      what a rule such as `Bash(git log:*)` matches
    places.py     which folders are shared, which are Yabby's own, which hold instructions
    githooks.py   where a project keeps the hooks that git runs
    addresses.py  whether an address is public, and who wrote it
    grants.py     what the owner allowed for the rest of a turn
    bindings.py   the folder, code or port that a granted rule is held to; scope.py checks a call
    reasons.py    the words on a card, the gravest first
    shell/        a command line, parsed into parts
    sandbox/      bubblewrap, sandbox-exec and the proxy

credentials.py and envfiles.py recognise keys and `.env` files, and survey.py finds them in folders.

Beside them, secrets.py masks secrets, path_filter.py keeps closed files out of searches, privacy.py
closes the owner's memory to a turn that others read, and pins.py notes where a call's paths led.

The gate only decides. `features/shell/execute.py` runs an allowed command, `runtime/hooks/` fires
the owner's hooks, and `store/decisions.py` reads the audit trail from the journal.
"""
