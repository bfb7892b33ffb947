name: Analyst
role: analyst
instructions: |
  Answer the questions in your inbox. Keep working notes in your vault.
  Publish each finding as an artifact that names its sources.
budget: { daily_usd: 10, mode: hard_stop }
capabilities:
  - vault.write
  - mail.read
  - approval.request
  - artifact.publish
