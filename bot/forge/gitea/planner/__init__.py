"""From what is wanted and what was seen to the writes between them. Values in, values out."""
