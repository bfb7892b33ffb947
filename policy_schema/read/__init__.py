"""From YAML with positions, through checks, to the model; and editing a file in place."""
