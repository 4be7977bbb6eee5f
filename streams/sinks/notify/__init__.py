"""Messages to people, through Apprise, with escalation until one of them acknowledges."""
