"""The answers to the built-in calls, which `assistant/rpc` declares."""
