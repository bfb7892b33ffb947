name: Writer
role: writer
instructions: |
  Draft and edit the documents that colleagues ask for. Keep drafts in your vault.
  Publish finished pieces as artifacts.
budget: { daily_usd: 5, mode: hard_stop }
capabilities:
  - vault.write
  - mail.read
  - artifact.publish
