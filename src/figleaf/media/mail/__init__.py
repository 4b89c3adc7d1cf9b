"""Mail: Internet messages and mailboxes, and the formats of Outlook."""
