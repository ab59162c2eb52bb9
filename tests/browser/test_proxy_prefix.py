"""The dashboard behind a proxy that serves the farm under a path."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytestmark = pytest.mark.plain_only("the page is the same in both builds")

PREFIX = "/lab/ci"


@pytest.fixture
def proxy_url(farm):
    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(PREFIX + "/"):
                self.send_error(404)
                return
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            reply = farm.http(self.command, self.path.removeprefix(PREFIX), headers=headers,
                              token=None)
            self.send_response_only(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}/"
        proxy.shutdown()


def test_the_page_signs_in_reads_and_changes_under_a_prefix(farm, proxy_url, page):
    job = farm.run_job("echo printed")
    code = farm.http("POST", "/api/v1/sign-in-codes").json["code"]
    page.open(f"{proxy_url}#sign-in={code}")
    assert page.browser.current_url == proxy_url
    page.go(f"#/jobs/{job['id']}")
    page.await_text(".log-rows", "printed")
    page.go("#/devices/1")
    page.confirm("Drain device 1")
    page.await_text("#heading", "drained by admin")
    assert page.all("#summary .reason") == []
    page.click("#sign-out")
    page.await_text("#sign-in", "Sign in")
    assert f"{proxy_url}api/v1/devices/1/drain" in page.requests()
    assert [url for url in page.requests() if not url.startswith(proxy_url)] == []
