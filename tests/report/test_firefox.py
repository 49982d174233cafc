"""The page works in a second browser. Playwright drives only its own build, so this speaks BiDi."""

import json
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

import regimelens as rl
from tests.plot import cases
from tests.support import unavailable

pytestmark = pytest.mark.xdist_group("browser")

STORY_OF_THE_FIRST_FEATURE = """(async () => {
    async function shown(selector) {
        while (!document.querySelector(selector)) await new Promise(go => setTimeout(go, 50));
        return document.querySelector(selector);
    }
    await shown("#finding .trace");
    (await shown("#matches a")).click();
    await shown("#feature .scatterlayer .point");
    return (await shown("#feature-story")).innerText;
})()"""


@pytest.fixture
def ask_firefox(tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        unavailable("The report is also opened in Firefox")
    (profile := tmp_path / "profile").mkdir()
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as firefox:
        try:
            address = next(line for line in firefox.stderr if "ws://" in line).split()[-1]
            with connect(f"{address}/session", proxy=None) as socket:

                def ask(method, **params):
                    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                    return json.loads(socket.recv(timeout=60))["result"]

                yield ask
        finally:
            firefox.terminate()


def test_firefox_draws_the_figures_and_looks_a_feature_up(ask_firefox, tmp_path):
    path = rl.report(cases.ordinary(), tmp_path / "report.html")
    ask_firefox("session.new", capabilities={})
    tab = ask_firefox("browsingContext.create", type="tab")["context"]
    ask_firefox("browsingContext.navigate", context=tab, url=path.as_uri(), wait="complete")
    script = {"expression": STORY_OF_THE_FIRST_FEATURE, "awaitPromise": True}
    story = ask_firefox("script.evaluate", target={"context": tab}, **script)["result"]["value"]
    assert "c matters 6.6 times as much" in story
