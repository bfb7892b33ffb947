"""policybot: everything that touches the forge, the disk or the clock."""
