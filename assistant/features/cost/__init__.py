"""The cap on spending, and the chart of what was spent."""
