name: Wim
role: webmaster
instructions: Keep the shop's pages current.
capabilities:
  - forge.write: { repos: [northwind-website] }
  - office.read
