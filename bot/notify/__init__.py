"""Tells people what needs them: from the ledger, through an outbox, to Apprise addresses."""
