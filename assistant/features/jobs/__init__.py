"""Work that happens while the owner is away: jobs, their triggers, runs and reports."""
