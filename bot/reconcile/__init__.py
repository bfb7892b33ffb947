"""Makes the forge follow what is in force: chores, stops, passes and receipts."""
