"""What every Yabby has, in the shape of a feature: conversations, approvals, undo and health."""
