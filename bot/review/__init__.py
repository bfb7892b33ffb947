"""From a pull request to a verdict, and from the history of main to the policy in force."""
