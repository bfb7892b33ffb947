"""What Claude Code is given."""
