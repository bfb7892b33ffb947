"""Prometheus metrics. `/metrics` is public, so no label names an agent, a repo or a person."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REGISTRY = CollectorRegistry()

DELIVERIES = Counter(
    "policybot_webhook_deliveries", "Webhook deliveries.", ["result"], registry=REGISTRY
)
REVIEWS = Counter("policybot_reviews", "Reviews made.", ["state"], registry=REGISTRY)
FORGE_REQUESTS = Counter(
    "policybot_forge_requests", "API requests to the forge.", ["method"], registry=REGISTRY
)
GIT_REQUESTS = Counter(
    "policybot_git_requests", "Agents' git requests.", ["service", "result"], registry=REGISTRY
)
MCP_CALLS = Counter(
    "policybot_mcp_calls", "Calls to other MCP servers.", ["server", "outcome"], registry=REGISTRY
)
MCP_SERVER_UP = Gauge(
    "policybot_mcp_server_up", "Whether another MCP server is ready.", ["server"], registry=REGISTRY
)
ACTIONS = Counter("policybot_actions", "Writes applied and read back.", ["kind"], registry=REGISTRY)
FAILURES = Counter("policybot_failures", "Jobs that will be retried.", ["job"], registry=REGISTRY)
JOB_SECONDS = Histogram("policybot_job_seconds", "Time that jobs took.", ["job"], registry=REGISTRY)
FINDINGS = Gauge("policybot_findings", "Findings of the last sweep.", ["kind"], registry=REGISTRY)
LAST_SWEEP = Gauge(
    "policybot_last_sweep_timestamp_seconds",
    "When a sweep last ended without a failure.",
    registry=REGISTRY,
)
# An address is labelled with its place in the list.
NOTIFICATIONS = Counter(
    "policybot_notifications", "Attempts to notify.", ["address", "result"], registry=REGISTRY
)
UNSENT = Gauge(
    "policybot_notifications_waiting", "Messages not yet sent.", ["address"], registry=REGISTRY
)
