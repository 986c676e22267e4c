"""An example of a Yabby plug-in: it rolls dice."""
