"""Real Chromium, and the commands that serve a page as processes."""

import asyncio
import re
import shutil
import sys
from asyncio.subprocess import PIPE, STDOUT
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from emberwatch.console.access import Access
from emberwatch.console.server import Console
from tests.emberwatch.console.samples import RecordingFeed, feed, live_board, notice
from tests.waiting import PATIENCE_S, until

in_browser = pytest.mark.asyncio(loop_scope="module")
PATIENCE_MS = 1000 * PATIENCE_S
# Counts the tunes that are playing, as the page's audio really starts and stops them.
EAR = """
window.tunes = new Set();
const { start, stop } = AudioBufferSourceNode.prototype;
AudioBufferSourceNode.prototype.start = function () { tunes.add(this); start.call(this); };
AudioBufferSourceNode.prototype.stop = function (when) { tunes.delete(this); stop.call(this, when); };
window.audible = () => [...tunes].filter((tune) => tune.context.state === "running"
  && tune.buffer.getChannelData(0).some((sample) => sample > 0.1)).length;
"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "these tests need Chromium on PATH"
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=path)


@pytest_asyncio.fixture(loop_scope="module")
async def page(chromium):
    """A page that must raise no error and ask nothing of any other machine."""
    page, troubles = await chromium.new_page(timezone_id="UTC"), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", troubles.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and troubles.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or troubles.append(request.url))
    await page.add_init_script(EAR)
    yield page
    await page.close()
    assert not troubles


@pytest_asyncio.fixture(loop_scope="module")
async def room(page):
    """A control room whose page is open, and calm."""
    (board, clock), sent = live_board(), RecordingFeed()
    async with Console(board, sent, Access()).listening(0) as address:
        await page.goto(address)
        await expect(page.get_by_text("Every room is being watched")).to_be_visible()
        yield SimpleNamespace(board=board, clock=clock, sent=sent, address=address)


async def press(page, name):
    await page.get_by_role("button", name=name).first.click()


async def answer(room, /, **fields):
    """Take the page's command as a worker would."""
    command = (await until(lambda: room.sent.commands)).pop(0)
    feed(room.board, notice(command.__struct_config__.tag, command_id=command.id, **fields))
    return command


async def hears(page, tunes):
    async with asyncio.timeout(PATIENCE_S):
        while await page.evaluate("audible()") != tunes:
            await asyncio.sleep(0.05)


@asynccontextmanager
async def serving(*arguments):
    """Run `console` or `demo`. Gives its address and the lines that it prints, and expects a clean stop."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "emberwatch", *arguments), stdout=PIPE, stderr=STDOUT
    )
    lines = []

    async def read():
        async for line in process.stdout:
            lines.append(line.decode())

    reading = asyncio.create_task(read())
    try:
        found = await until(lambda: re.search(r"http://\S+", "".join(lines)) or reading.done())
        assert found is not True, lines
        yield found[0], lines
    finally:
        if process.returncode is None:
            process.terminate()
        await reading
        print(*lines)
    assert await process.wait() == 0 and "Traceback" not in "".join(lines)
