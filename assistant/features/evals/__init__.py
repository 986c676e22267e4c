"""Evals: the owner's cases, tried on a throwaway copy of their assistant."""
