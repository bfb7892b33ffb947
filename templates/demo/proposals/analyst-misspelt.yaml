name: Ada
role: analyst
instructions: Write the weekly report on orders and open a pull request with it.
capabilities:
  - vault.wirte
  - forge.write: { repos: [northwind-ofice] }
