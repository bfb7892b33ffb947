"""Launches Claude Code as an agent, under its compiled settings."""
