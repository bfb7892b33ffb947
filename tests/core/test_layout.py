"""The repo names that the office keeps for itself."""

import pytest

from policy_schema.model.layout import reserved_for


@pytest.mark.parametrize(
    ("repo", "purpose", "agent"),
    [
        ("RULES", "the policy repo", None),
        ("Office-Mail", "the mail repo", None),
        ("Vault-Ada", "the name of an agent's vault", "ada"),
    ],
)
def test_a_reserved_name_says_what_it_is_for_in_any_case(repo, purpose, agent):
    assert reserved_for(repo, "Rules") == (purpose, agent)


@pytest.mark.parametrize("repo", ["handbook", "policy", "vault-", "vault-9", "vault-a_b", "ada"])
def test_any_other_name_is_free(repo):
    assert reserved_for(repo, "rules") is None


def test_the_policy_repo_is_reserved_outright_even_if_it_is_named_like_a_vault():
    assert reserved_for("vault-ada", "vault-ada") == ("the policy repo", None)
