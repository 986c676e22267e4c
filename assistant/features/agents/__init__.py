"""Subagents: files that describe another agent, and the sessions that play them."""
