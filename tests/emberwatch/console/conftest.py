from tests.emberwatch.console.browser import chromium, page  # noqa: F401
