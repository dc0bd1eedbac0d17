"""A proxy before an S3 server, which adds two answers that real S3 gives and moto does not. It prints its port."""

import http.client
import http.server
import itertools
import sys

REGION = "eu-west-1"
conditional_writes = itertools.count()


class Proxy(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if f"/{REGION}/" not in self.headers.get("Authorization", ""):
            self.refuse(301, "PermanentRedirect")
        elif self.command == "PUT" and self.is_conditional() and next(conditional_writes) % 2:
            self.refuse(409, "ConditionalRequestConflict")
        else:
            server = http.client.HTTPConnection(sys.argv[1])
            headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
            server.request(self.command, self.path, body, headers)
            answer = server.getresponse()
            self.answer(answer.status, answer.getheaders(), answer.read())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward  # noqa: N815

    def is_conditional(self):
        return "If-Match" in self.headers or "If-None-Match" in self.headers

    def refuse(self, status, code):
        body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
        self.answer(status, [("x-amz-bucket-region", REGION), ("Content-Length", len(body))], body)

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
    print(proxy.server_port, flush=True)
    proxy.serve_forever()
