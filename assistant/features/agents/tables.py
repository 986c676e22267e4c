"""A background task is a session, and stores nothing else."""

from assistant.store.declarations import BackgroundSessions, Store

STORES: list[Store] = [BackgroundSessions("task", names="task-*", days=30, newest=300)]
