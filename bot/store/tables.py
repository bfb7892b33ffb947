"""The whole schema. Each table is defined beside its queries, and counts once that is imported."""

from bot.store import (
    accounts,
    artifacts,
    bindings,
    chores,
    deliveries,
    failed_stops,
    findings,
    ledger,
    outbox,
    proposals,
    requests,
    reviews,
    rules,
    runs,
    sign_ins,
    steps,
    suspensions,
    threads,
    tokens,
    vaults,
)
from bot.store.columns import Table

MODULES = (
    accounts,
    artifacts,
    bindings,
    chores,
    deliveries,
    failed_stops,
    findings,
    ledger,
    outbox,
    proposals,
    requests,
    reviews,
    rules,
    runs,
    sign_ins,
    steps,
    suspensions,
    threads,
    tokens,
    vaults,
)
SCHEMA = Table.metadata
