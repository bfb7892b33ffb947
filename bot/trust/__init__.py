"""What is in force: main's history judged, suspensions, and an operator's `trust`."""
