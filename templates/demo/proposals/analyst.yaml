name: Ada
role: analyst
instructions: Write the weekly report on orders and open a pull request with it.
capabilities:
  - vault.write
  - forge.write: { repos: [northwind-office] }
