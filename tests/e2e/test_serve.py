"""`policybot serve` as a process of its own, with the forge's real deliveries."""

import hmac
import shutil

import httpx

from bot.demo import server as as_a_user
from bot.demo.server import wait_for
from bot.web.webhook import MAX_BODY
from tests.e2e.office import reads


def reviewed(office, number, state):
    wait_for(lambda: office.state(number) == state, f"#{number} to be {state}")
    wait_for(lambda: office.admin.comments(office.policy, number), "the comment")


def says(office, number, words):
    wait_for(lambda: words in office.comment(number), f"#{number} to say {words}")


def test_the_webhook_takes_only_signed_bodies_within_the_limit(office):
    office.found(apply=False)
    secret = office.env["POLICYBOT_WEBHOOK_SECRET"]

    def sign(body):
        return hmac.new(secret.encode(), body, "sha256").hexdigest()

    with office.serving() as server, httpx.Client(base_url=server.url, trust_env=False) as http:

        def post(body, signature):
            headers = {} if signature is None else {"X-Gitea-Signature": signature}
            return http.post("/webhook", content=body, headers=headers).status_code

        for signature in (None, "", sign(b"other"), sign(b"{}")[:-1], "é".encode() * 32):
            assert post(b"{}", signature) == 401, signature
        full = b" " * MAX_BODY
        for body in (b"{}", b"", b"\xff{not json", b"[" * 100_000, full):
            assert post(body, sign(body)) == 202, body[:20]
        assert post(full + b" ", sign(full + b" ")) == 413
        assert post(iter([full, b" "]), sign(full + b" ")) == 413
        assert post(iter([b"{", b"}"]), sign(b"{}")) == 202

        assert http.get("/healthz").status_code == 200
        log = server.log.read_text()
    for unwanted in ("Traceback", secret, office.env["POLICYBOT_FORGE_TOKEN"]):
        assert unwanted not in log


def test_deliveries_keep_one_comment_current_through_a_push_a_merge_and_a_conflict(office):
    ada, bob = office.slug("ada"), office.bob
    office.launcher = as_a_user
    office.use_personal_token().found()

    with office.serving(POLICYBOT_SWEEP_SECONDS="3600"):
        hire = bob.open_pull(office.policy, office.file(ada, "vault.wrte"), branch="hire")
        rival = bob.open_pull(office.policy, office.file(ada, name="Rival"))
        reviewed(office, hire, "failure")
        reviewed(office, rival, "success")
        (first,) = bob.comments(office.policy, hire)
        assert "vault.wrte" in first["body"]

        head = bob.commit(office.policy, office.file(ada, "vault.write"), "hire")
        says(office, hire, head[:7])
        reviewed(office, hire, "success")
        assert "vault.wrte" not in office.comment(hire)

        assert office.alice.merge(office.policy, hire).is_success
        says(office, hire, "Receipt")
        assert office.grant(ada, f"vault-{ada}") == "write"
        assert [each["id"] for each in bob.comments(office.policy, hire)] == [first["id"]]

        reviewed(office, rival, "failure")
        says(office, rival, "conflicts with main")


def test_without_a_webhook_it_catches_up_at_start_and_on_the_timer(office):
    ada = office.slug("ada")
    office.add_repo("billing")
    office.found()
    (hook,) = office.admin.call("GET", f"/repos/{office.policy}/hooks")
    office.admin.call("DELETE", f"/repos/{office.policy}/hooks/{hook['id']}")
    office.merge(office.propose(office.file(ada, reads("billing"))))
    missed = office.bob.open_pull(office.policy, {"README.md": "Hello\n"})
    shutil.rmtree(office.folder / "data" / "mirror.git")

    with office.serving(POLICYBOT_SWEEP_SECONDS="3600"):
        reviewed(office, missed, "success")
        wait_for(lambda: office.grant(ada, "billing") == "read", "the missed hire")

    with office.serving(POLICYBOT_SWEEP_SECONDS="1"):
        # The first round might be the catch-up at start; the second cannot be.
        for _ in range(2):
            office.give(f"agent-{ada}", "billing", "admin")
            number = office.bob.open_pull(office.policy, office.file(ada, "vault.wrte"))
            reviewed(office, number, "failure")
            wait_for(lambda: office.grant(ada, "billing") == "read", "the drift to be undone")
