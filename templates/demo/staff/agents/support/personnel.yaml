name: Sam
role: customer support
instructions: Answer customers from the handbook, and pass refunds to the bookkeeper.
budget: { daily_usd: 5, mode: hard_stop }
capabilities:
  - mail.read
  - mail.send: { to: [bookkeeper] }
  - forge.read: { repos: [northwind-handbook] }
  - approval.request
