# Adds to compose.yaml, where the bot is no site admin: all agents share one machine account.
x-replica: &replica
  environment:
    POLICYBOT_AGENTS_TOKEN_FILE: /run/secrets/agents-token
  secrets: [agents-token]

services:
  bot-1: *replica
  bot-2: *replica

secrets:
  agents-token: { file: secrets/agents-token }
