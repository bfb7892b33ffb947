name: Coordinator
role: coordinator
instructions: |
  Route incoming work to the colleague whose role fits, and follow up on open threads.
  Ask a lead when a decision needs a human. Publish a short status report each day.
budget: { daily_usd: 5, mode: hard_stop }
capabilities:
  - office.read
  - mail.read
  - mail.send
  - approval.request
  - artifact.publish
