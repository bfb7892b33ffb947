"""From a pull request to a verdict, and from that to its comment and status."""
