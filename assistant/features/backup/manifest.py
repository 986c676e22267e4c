from assistant.manifest import Feature

FEATURE = Feature(commands={"backup": "cli_backup", "restore": "cli_restore"})
