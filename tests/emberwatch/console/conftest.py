from tests.emberwatch.console.browser import chromium, page, room  # noqa: F401
