# Both hooks always run: pre-commit lists no deleted file, and deleting a personnel file fires its agent.
- id: policybot-validate
  name: policybot validate
  description: Check the policy's files, with a fix for each problem.
  entry: policybot validate
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"

- id: policybot-diff
  name: policybot diff
  description: Show what the commit lets agents newly do, and no longer do.
  entry: policybot diff HEAD --staged --brief
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
