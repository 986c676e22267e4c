"""Mail on IMAP and SMTP, and calendars on CalDAV and ICS feeds."""
