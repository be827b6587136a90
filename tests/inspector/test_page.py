"""The inspector in Chromium, under `plait dev`."""

import json
import re

from playwright.sync_api import expect

from tests.ecosystem.providers.replies import call
from tests.inspector.harness import SECRET, button, field, node, say, thread_of, titles, visit
from tests.server.harness import Gate

BIG = 1234567890123456789
MARKUP = "<img src=x onerror=\"document.title='taken'\"><b>bold</b>"


def results(server, thread):
    return [each["content"] for each in server.values(thread)["messages"] if each["type"] == "tool"]


def test_what_runs_is_what_is_on_screen_at_the_submit(page, dev, providers):
    calls = [call("refund", order=BIG, amount=50.0), call("send_email", to="a@example.com", body="Sorry")]
    providers.script += [[*calls, call("refund", order=2, amount=5)], "All done."]
    visit(page, dev, "support")
    say(page, "Refund the kettle")
    first, email, second = (page.locator(".review").nth(place) for place in range(3))
    expect(field(first, "order")).to_have_value(str(BIG))

    field(first, "amount").fill("1000")
    first.get_by_label("Approve as edited").check()
    email.get_by_label("Reject").check()
    field(email, "Message about send_email").fill("Too curt")
    field(first, "amount").fill("100")
    button(page, "Submit decisions").click()
    expect(page.locator(".pause > * > [role=alert]")).to_have_text("refund needs a decision.")

    field(second, "amount").fill("five")
    second.get_by_label("Approve").check()
    button(page, "Submit decisions").click()
    expect(page.locator(".pause > * > [role=alert]")).to_contain_text("amount must be a number")
    field(second, "amount").fill("5")

    page.reload()
    expect(first.locator(".effect")).to_have_text("amount: 50.0 → 100")
    button(page, "Submit decisions").dblclick()
    expect(page.locator("#timeline")).to_contain_text("All done.")
    rejected, edited, approved = sorted(results(dev, thread_of(page)), key=lambda text: "UAR".index(text[0]))
    assert edited.endswith(f"Refunded 100 on order {BIG} by card.")
    assert rejected.endswith("with reason: Too curt")
    assert approved == "Refunded 5 on order 2 by card."
    expect(page.locator("#timeline .call").first).to_contain_text(f'"order": {BIG}, "amount": 50.0')


def test_answering_one_call_keeps_the_edit_of_another(page, dev):
    thread = dev.run("one_by_one", input={"messages": ["Refund both"]})
    visit(page, dev, "one_by_one", thread)
    first, second = page.locator(".question").nth(0), page.locator(".question").nth(1)
    field(second, "amount").fill("19.5")
    second.get_by_label("Answer later").check()
    first.get_by_label("Approve").check()
    button(page, "Submit decisions").click()

    expect(page.locator(".question")).to_have_count(1)
    expect(field(first, "amount")).to_have_value("19.5")
    first.get_by_label("Approve as edited").check()
    button(page, "Submit decisions").click()
    expect(page.locator("#timeline")).to_contain_text("Done.")
    assert [text.split("\n")[-1] for text in results(dev, thread)] == [
        "Refunded 10 on order 1 by card.",
        "Refunded 19.5 on order 2 by card.",
    ]


def test_an_answer_is_not_sent_to_a_question_that_has_been_asked_anew(page, dev):
    thread = dev.run("one_by_one", input={"messages": ["Refund both"]})
    visit(page, dev, "one_by_one", thread)
    for approve in [page.get_by_label("Approve").nth(place) for place in range(2)]:
        approve.check()
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")  # so it does not poll
    asked_at = dev.http.get(f"/threads/{thread}/state").json()["checkpoint"]["checkpoint_id"]
    dev.http.post(f"/threads/{thread}/state", json={"values": None, "as_node": "__copy__"}).raise_for_status()
    dev.run("one_by_one", thread, checkpoint_id=asked_at)
    button(page, "Submit decisions").click()
    expect(page.locator("#problem")).to_contain_text("nothing was sent")
    assert results(dev, thread) == []


def test_a_sub_agent_streams_and_opens_and_each_layer_is_shown(page, dev, providers):
    lookup = call("find_order", customer="Ann")
    providers.script += [529, call("research", question="What did Ann buy?"), lookup, "Two kettles.", "Fine."]
    providers.flowing.clear()
    visit(page, dev, "support")
    say(page, "Look into it")
    expect(page.locator("#live")).to_have_text("tools \u203a modelTwo kettl")
    expect(node(page, "tools|0|model")).to_have_attribute("data-mark", "running")
    providers.flowing.set()

    expect(page.locator("#timeline")).to_contain_text("Fine.")
    expect(page.locator("#live")).to_be_empty()
    inside = page.locator(".inner", has_text="Inside researcher")
    expect(titles(inside.locator("> .folded"))).to_have_text(
        ["Input", "sign_in.before_agent", "model", "tools", "model"]
    )
    expect(inside.locator(".message.tool")).to_contain_text(f"find_orderOrder {BIG}")
    expect(page.locator("#timeline .reasoning").first).to_have_text("Reasoning Hm.")
    button(inside, "tools").click()
    expect(page.locator("#state .message")).to_have_count(3)
    expect(node(page, "tools|0|tools")).to_have_attribute("data-mark", "selected")

    failed, answered = page.locator(".model-call").nth(0), page.locator(".model-call").nth(1)
    expect(failed).to_contain_text("Overloaded")
    expect(answered).to_have_text(re.compile(r"claude-sonnet-4-5 · 19 in, 5 out · [\d.]+ m?s, first token"))
    answered.locator("summary").click()
    stages = answered.locator(".stage")
    expect(stages.locator("> details > summary b")).to_have_text(
        [
            "From the agent",
            "ModelRetryMiddleware",
            "house_rules",
            "safe_tools",
            "Sent to claude-sonnet-4-5",
            "Reply",
        ]
    )
    expect(stages.nth(1)).to_contain_text("no change")
    expect(stages.nth(2).locator("ins")).to_have_text("Never refund more than was paid.")
    expect(stages.nth(3).locator("del")).to_have_text("close_account")
    sent = providers.requests[1]
    expect(stages.nth(4).locator(".message.system .text")).to_have_text(sent["system"])
    expect(stages.nth(4).locator(".labelled summary")).to_have_text([tool["name"] for tool in sent["tools"]])
    assert SECRET not in page.content()

    page.reload()
    expect(stages.nth(2).locator("ins")).to_be_visible()


def test_a_fork_routes_afresh_and_branches_stand_side_by_side(page, dev):
    thread = dev.run("loans", input={"score": 90})
    visit(page, dev, "loans", thread)
    button(page, "Fork after grade").click()
    dialog = page.locator("#fork")
    expect(field(dialog, "score")).to_have_value("90")
    field(dialog, "score").fill("10")
    field(dialog, "loan.due").fill("soon")
    field(dialog, "log.1").fill("graded again")
    button(dialog, "Fork and run").click()
    expect(dialog).to_contain_text("The new value of 'loan' does not fit")
    field(dialog, "loan.due").fill("2030-03-01")
    button(dialog, "Fork and run").click()
    expect(titles(page.locator("#timeline"))).to_have_text(["Input", "grade", "Edited", "reject"])
    expect(page.locator("#state")).to_contain_text('["graded again", "rejected 500 until March"]')

    field(page, "Branch").select_option("1")
    expect(page.locator("#state")).to_contain_text('["graded", "accepted 500 until January"]')
    button(page, "Input").click()
    expect(page.locator("#state")).to_have_text("score90log[]")

    button(page, "Compare").click()
    expect(page.locator("#comparison .differs")).to_contain_text(
        ["90", "10", "01-31", "03-01", "accepted", "rejected"]
    )
    expect(page.locator("#comparison .step h3")).to_have_text(["accept", "Edited", "reject"])


def test_a_fork_inside_a_subgraph_takes_the_context(page, dev):
    thread = dev.run("bank", input={"score": 90})
    visit(page, dev, "bank", thread)
    page.get_by_text("Context and config").click()
    field(page, "Context").fill('{"bar": 95}')
    button(page, "Fork after grade").click()
    field(page.locator("#fork"), "score").fill("94")
    button(page, "Fork and run").click()
    expect(page.locator("#state")).to_contain_text('["graded", "rejected 500 until January", "filed"]')
    expect(titles(page.locator(".inner > .folded"))).to_contain_text(["grade", "Edited", "reject"])
    field(page, "Branch").select_option("1")
    expect(titles(page.locator(".inner > .folded"))).to_have_text(["Input", "grade", "accept"])


def test_a_fork_says_when_a_node_chose_its_own_route(page, dev):
    visit(page, dev, "steered", dev.run("steered", input={"score": 90}))
    button(page, "Fork after triage").click()
    expect(page.locator("#fork")).to_contain_text("triage chose what comes next in its own code")
    field(page, "Then run").select_option("reject")
    button(page, "Fork and run").click()
    expect(page.locator("#state")).to_contain_text("rejected 1")


def test_messages_are_replaced_summarised_and_found(page, dev):
    thread = dev.run("chat", input={"messages": ["Hello"]})
    visit(page, dev, "chat", thread)
    button(page, "Fork after Input").click()
    field(page, "Text of message 1").fill("Good morning")
    button(page, "Fork and run").click()
    expect(page.locator("#state .message .text")).to_have_text(["Good morning", "You said: Good morning"])

    say(page, "And the zeppelin?")
    condensed = page.locator(".step", has=button(page, "condense")).last
    expect(condensed.locator(".message .badge")).to_have_text(["removed", "summary"])
    expect(condensed).to_contain_text("1 unchanged message")

    field(page, "Message").fill("half a thought")
    dev.run("chat", input={"messages": ["Something else"]})
    expect(page.locator("#threads")).to_contain_text("Something else")
    field(page, "Search threads").fill("ZEPPELIN")
    expect(page.locator("#threads li")).to_have_text([re.compile("^Hello.*zeppelin")])

    page.evaluate("location.hash = 'graph=chat&thread=gone'")
    expect(page.locator("#missing")).to_be_visible()
    expect(page.locator(".step")).to_have_count(0)
    expect(page.locator("#state")).to_be_hidden()
    page.go_back()
    expect(field(page, "Message")).to_have_value("half a thought")


def test_a_failure_inside_a_parallel_subgraph_is_named_and_retried(page, dev, tmp_path):
    visit(page, dev, "crawler")
    button(page, "Edit as JSON").click()
    field(page, "Input").fill(json.dumps({"sites": ["up", "down"], "mended": str(tmp_path / "mended")}))
    button(page, "Run").click()
    for _ in ("as it happens", "after a reload"):
        failure = page.locator(".failure")
        expect(failure.locator("h3")).to_have_text("visit \u203a download failed")
        expect(failure.locator("p").first).to_have_text("ConnectionError: down isn't answering")
        expect(failure.locator(".traceback")).to_contain_text("in download")
        expect(node(page, "visit|0|download")).to_have_attribute("data-mark", "failed")
        expect(page.locator(".step.failed .labelled").first).to_contain_text('"site": "down"')
        page.reload()
    (tmp_path / "mended").touch()
    button(page, "Retry").click()
    expect(page.locator("#state")).to_contain_text('["page of up", "page of down"]')
    expect(failure).to_have_count(0)
    assert SECRET not in page.content()


def test_a_long_thread_reaches_its_start_and_keeps_its_recursion_error(page, dev):
    thread = dev.run("counter", input={"count": 0, "limit": 5000}, config={"recursion_limit": 1100})
    visit(page, dev, "counter", thread)
    expect(page.locator(".failure")).to_contain_text("GraphRecursionError: Recursion limit of 1100")
    page.get_by_text("Go to the start").click()
    expect(page.locator(".step").first).to_contain_text("Input")
    expect(page.locator(".step")).to_have_count(1102)


def test_stop_says_whether_a_node_is_still_at_work(page, dev, tmp_path):
    gate = Gate(tmp_path / "gate")
    visit(page, dev, "blocking")
    field(page, "gate").fill(str(gate.path))
    button(page, "Run").click()
    gate.reached()
    button(page, "Stop").click()
    expect(page.locator(".outcome")).to_contain_text("The run was cancelled")
    expect(page.locator(".outcome")).to_contain_text("block is still at work")
    gate.open()
    expect(page.locator(".outcome")).to_contain_text("No node is still at work")
    button(page, "Continue").click()
    expect(page.locator(".outcome")).to_have_count(0)
    expect(page.locator("#thread-name .badge")).to_have_count(0)


def test_forms_come_from_schemas(page, dev):
    visit(page, dev, "orders")
    expect(field(page, "quantity")).to_have_value("3")
    expect(field(page, "speed").locator("option:checked")).to_have_text("fast")
    field(page, "customer_id").fill(str(BIG))
    field(page, "note").fill("007")
    button(page, "Add to tags").click()
    field(page, "tags.1").fill("fragile")
    page.get_by_label("Give address").check()
    field(page, "address.city").fill("Oslo")
    page.get_by_text("Context and config").click()
    field(page, "region").select_option("US")
    field(page, "quantity").fill("0")
    button(page, "Run").click()
    expect(page.locator("#composer > [role=alert]")).to_have_text("quantity must be at least 1.")
    field(page, "quantity").fill("3")
    button(page, "Run").dblclick(delay=100)

    pause = page.locator(".pause")
    expect(pause).to_contain_text(f"customer{BIG}")
    expect(field(pause, "limit")).to_have_value("7")
    button(pause, "Edit as JSON").click()
    field(pause, "Answer").fill('{"verdict": "maybe"}')
    button(page, "Submit answers").click()
    expect(page.locator(".failure")).to_contain_text("The answer was not accepted")
    expect(field(pause, "Answer")).to_have_value('{"verdict": "maybe"}')
    field(pause, "Answer").fill('{"verdict": "yes"}')
    button(page, "Submit answers").click()

    expect(pause).to_contain_text("Any remark?")
    field(pause, "Answer").fill("42")
    expect(pause).to_contain_text("Sent as JSON: number")
    pause.get_by_label("Send as text").check()
    button(page, "Submit answers").click()
    expect(page.locator("#state")).to_contain_text("Shop(")
    thread = thread_of(page)
    assert dev.values(thread)["seen"] == (
        f"Order(customer_id={BIG}, quantity=3, price=2.0, speed='fast', is_gift=True, note='007', "
        "tags=['fragile'], address=Address(city='Oslo', floor=1), seen='') "
        "Approval(verdict='yes', limit=7) '42' Shop(region='US')"
    )
    assert len(dev.http.get(f"/threads/{thread}/runs").json()) == 4
    expect(field(page, "customer_id")).to_have_value(str(BIG))


def test_text_stays_text_on_a_dark_phone(page, dev, providers):
    providers.script += [call("send_email", to=MARKUP, body="x" * 200)]
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    visit(page, dev, "support")
    say(page, f"{MARKUP} {'x' * 200}")
    expect(field(page, "to")).to_have_value(MARKUP)
    expect(page.locator("#timeline")).to_contain_text(MARKUP)
    expect(page.locator("#threads")).to_contain_text(MARKUP)
    assert page.locator("img, b:text-is('bold')").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(19, 20, 25)"
