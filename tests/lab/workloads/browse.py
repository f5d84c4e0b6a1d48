"""Usage: browse.py CHROMIUM VISITS. Prints what each visit saw, as JSON.

A visit has a `page`, Playwright's `context` options, and `steps`. A step is `["press", KEY]`,
`["type", TEXT]`, `["read", EXPRESSION]` or `["picture", PATH, WHOLE_PAGE]`.
"""

import json
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright


def visit(browser, page, steps, context=None):
    seen = {"requests": [], "messages": [], "read": []}
    with browser.new_context(**(context or {})) as window:
        window.set_default_timeout(180_000)
        window.on("request", lambda request: seen["requests"].append(request.url))
        tab = window.new_page()
        tab.on("console", lambda message: seen["messages"].append(message.text))
        tab.on("pageerror", lambda error: seen["messages"].append(str(error)))
        tab.on("dialog", lambda dialog: (seen["messages"].append("a dialog"), dialog.dismiss()))
        tab.goto(Path(page).as_uri())
        actions = {
            "press": tab.keyboard.press,
            "type": tab.keyboard.type,
            "read": lambda expression: seen["read"].append(tab.evaluate(expression)),
            "picture": lambda path, whole: tab.screenshot(path=path, full_page=whole),
        }
        for name, *arguments in steps:
            actions[name](*arguments)
    return seen


with sync_playwright() as playwright:
    options = ["--disable-gpu", "--disable-quic", "--disable-lcd-text"]
    with playwright.chromium.launch(executable_path=sys.argv[1], args=options) as browser:
        print(json.dumps([visit(browser, **each) for each in json.loads(sys.argv[2])]))
