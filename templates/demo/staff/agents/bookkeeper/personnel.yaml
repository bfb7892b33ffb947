name: Bea
role: bookkeeper
instructions: Match orders with payments, and publish the month's figures.
budget: { daily_usd: 10, mode: hard_stop }
capabilities:
  - vault.write
  - shell
  - mail.read
  - forge.read: { repos: [northwind-office] }
  - artifact.publish
  - approval.request
