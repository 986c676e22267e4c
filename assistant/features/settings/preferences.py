"""The settings that the model may propose. Anything else is the owner's to type."""

# None of these decides what runs unasked, who is obeyed, or where data and secrets go.
PREFERENCES = (
    "timezone",
    "notifications.quiet_hours",
    "notifications.desktop",
    "model",
    "background_model",
    "budget.daily_usd",
    "budget.monthly_usd",
    "heartbeat.every",
    "heartbeat.active_hours",
    "memory.tidy",
    "app.theme",
    "app.notify",
)
MODELS = ("model", "background_model")

Value = str | int | float | bool | None  # None stands for the default
