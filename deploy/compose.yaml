# Two replicas on PostgreSQL, behind Caddy. docs/deployment.md gives the steps.
name: policybot

x-replica: &replica
  build: ..
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    POLICYBOT_FORGE_URL: ${POLICYBOT_FORGE_URL:?set it in .env}
    POLICYBOT_REPO: ${POLICYBOT_REPO:?set it in .env}
    POLICYBOT_URL: ${POLICYBOT_URL:?set it in .env}
    POLICYBOT_FORGE_TOKEN_FILE: /run/secrets/forge-token
    POLICYBOT_WEBHOOK_SECRET_FILE: /run/secrets/webhook-secret
    POLICYBOT_DATABASE_URL_FILE: /run/secrets/database-url
    POLICYBOT_NOTIFY_FILE: /run/secrets/notify
  secrets: [forge-token, webhook-secret, database-url, notify]
  networks: [front, database]
  # Each mirror is in the image's anonymous volume. It is a cache.
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  bot-1: *replica
  bot-2: *replica

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: policybot
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    networks: [database]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: the server that sets up a new database listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=policybot]
      interval: 5s
      start_period: 60s

  proxy:
    image: caddy:2
    restart: unless-stopped
    environment:
      POLICYBOT_URL: ${POLICYBOT_URL}
    networks: [front]
    ports: ["80:80", "443:443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]

networks:
  front:
  database: { internal: true }

volumes:
  database:
  certificates:

secrets:
  forge-token: { file: secrets/forge-token }
  webhook-secret: { file: secrets/webhook-secret }
  database-password: { file: secrets/database-password }
  database-url: { file: secrets/database-url }
  # Apprise addresses, one a line. It may be empty.
  notify: { file: secrets/notify }
