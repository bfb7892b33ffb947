name: Bea
role: bookkeeper
instructions: Match orders with payments, and publish the month's figures.
extends: reporter
capabilities:
  - shell
  - mail.read
  - forge.read: { repos: [northwind-office] }
  - artifact.publish
