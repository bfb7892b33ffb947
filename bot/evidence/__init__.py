"""For an auditor: who held what in a span of time, who approved it, and what was used."""
