name: HR
role: hr
instructions: |
  Draft hires and changes to personnel files when a colleague asks for one.
  Propose the fewest capabilities that do the job, and say why each is needed.
budget: { daily_usd: 5, mode: hard_stop }
capabilities:
  - hr.propose
  - office.read
  - mail.read
  - mail.send
  - artifact.publish
