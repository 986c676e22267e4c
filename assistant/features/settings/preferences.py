"""The settings that the model may propose. Anything else is the owner's to type."""

# None of these decides what runs unasked, who is obeyed, or where data and secrets go.
PREFERENCES = {  # each with its name on a card
    "timezone": "your time zone",
    "notifications.quiet_hours": "your quiet hours",
    "notifications.desktop": "desktop notifications",
    "model": "the model",
    "background_model": "the model for background work",
    "budget.daily_usd": "the daily spending limit in dollars",
    "budget.monthly_usd": "the monthly spending limit in dollars",
    "heartbeat.every": "the time between heartbeats",
    "heartbeat.active_hours": "the heartbeat's hours",
    "memory.tidy": "the tidying of memory",
    "app.theme": "the app's theme",
    "app.notify": "the app's notifications",
}
MODELS = ("model", "background_model")

Value = str | int | float | bool | None  # None stands for the default
