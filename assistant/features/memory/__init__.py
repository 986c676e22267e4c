"""What Yabby remembers: notes, and the search over them."""
