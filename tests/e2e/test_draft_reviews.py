"""The forge dates a review from when its draft began. What counts is when it was given."""

from tests.e2e.authority import founded, look, next_second, push_to


def test_an_approval_drafted_before_a_push_and_given_after_it_counts(office):
    ada = office.slug("ada")
    founded(office)
    number = office.propose(office.file(ada, "hr.propose"))
    reviews = f"/repos/{office.policy}/pulls/{number}/reviews"
    draft = office.alice.call("POST", reviews, json={"event": "PENDING", "body": "Reading."})
    next_second()
    push_to(office, number, office.file(ada, "hr.propose", "mail.read"))
    assert look(office, number) == "pending"
    next_second()

    office.alice.call("POST", f"{reviews}/{draft['id']}", json={"event": "APPROVED"})

    assert look(office, number) == "success"
    office.merge(number)
    office.catch_up()
    assert office.bot.in_force().is_active(ada)
