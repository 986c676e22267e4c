"""What Signal and WhatsApp share: Yabby is a linked device on the owner's own number."""
