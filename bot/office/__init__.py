"""What agents, leads and services can do. Each operation is declared once, behind its gate."""
