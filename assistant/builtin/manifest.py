from assistant.manifest import Feature

FEATURE = Feature(
    methods={
        "app": "methods.app",
        "approvals": "methods.approvals",
        "daemon": "methods.daemon",
        "doctor": "methods.doctor",
        "inbox": "methods.inbox",
        "permissions": "methods.permissions",
        "sessions": "methods.sessions",
        "setup": "methods.setup",
        "turn": "methods.turn",
        "undo": "methods.undo",
    }
)
