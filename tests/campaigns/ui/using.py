"""What a user does on the page, and what its scripts do over HTTP."""

import json
import re

from playwright.sync_api import expect


def drop(page, text, name="june.csv"):
    files = page.evaluate_handle(
        "([text, name]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d }",
        [text, name],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})
    expect(page.locator(".import, .refused").filter(has_text=name).first).to_be_visible()


def open_tab(page, name):
    link = page.get_by_role("navigation").get_by_role("link", name=name)
    link.press("Enter")
    expect(link).to_have_attribute("aria-current", "page")
    return page.locator("section:visible")


def press(page, name):
    page.get_by_role("button", name=name).press("Enter")


def send(page, question):
    page.get_by_label("Your question").fill(question)
    page.keyboard.press("Enter")
    return page.locator(".turn").last.locator(".answer")


def ask(page, question):
    answer = send(page, question)
    expect(answer).to_have_attribute("aria-busy", "false")
    return answer


def upload(client, text, name="june.csv", /, **options):
    return client.post("/imports", params={"name": name, "options": json.dumps(options)}, content=text)


def answer_html(client, text, /, conversation="one", **selection):
    path = f"/conversations/{conversation}/turns"
    html = client.post(path, params=selection, json={"text": text}).raise_for_status().text
    turn = re.search(r'data-turn="(\d+)"', html)[1]
    while 'aria-busy="true"' in html:
        html = client.get(f"{path}/{turn}", params=selection).text
    return html
