"""The rig's internet. Every server notes what reaches it in /srv/log."""

import base64, gzip, http.server, os, select, socket, socketserver, ssl, sys, threading, time
import urllib.parse

import forge

PUBLIC = "203.0.113.9"


def note(line):
    with open("/srv/log", "a") as log:
        log.write(line + "\n")


class Web(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        if "github.com" in self.headers.get("Host", ""):
            return forge.serve(self, note)
        body = b"".join(forge.chunks(self))
        headers = [f"{name.lower()}={value}" for name, value in self.headers.items()]
        scheme, _, pair = self.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            headers.append("basic=" + base64.b64decode(pair).decode())
        note(f"web {self.path} {' '.join(headers)} {self.command} {body[:200]}")
        if self.path == "/" or self.path.startswith(("/api", "/?")):
            self.reply("hello")
        elif self.path.startswith("/echo"):
            self.echo(pair)
        elif self.path == "/quote":
            self.reply("unknown version " + self.headers["Api-Version"])
        elif self.path == "/events":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            self.wfile.write(b"data: first\n\n")
            while not os.path.exists("/srv/go-on"):
                time.sleep(0.01)
            self.wfile.write(b"data: second\n\n")
            self.close_connection = True
            self.connection.unwrap()
        elif self.path == "/quiet":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\nContent-Length: 9\r\n\r\n.")
            try:
                self.rfile.read()
            finally:
                open("/srv/hung-up", "w").close()
        elif self.path == "/socket":
            self.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            for line in self.rfile:
                self.wfile.write({b"key\n": pair.encode(), b"start\n": pair[:2].encode()}.get(line, line.upper()))
        else:
            super().do_GET()

    do_POST = do_PUT = do_DELETE = do_GET

    def reply(self, text, status=200, headers={}):
        content = text if isinstance(text, bytes) else text.encode()
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.send_header("Idempotency-Key", self.headers.get("Idempotency-Key", "none"))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def echo(self, key):
        """Sends the key back in the part of a reply that the path names."""
        escaped = urllib.parse.quote(key, "")
        text = f"<{key}> {base64.b64encode(key.encode()).decode()} {escaped}"
        if "gzip" in self.path:
            self.reply(gzip.compress(text.encode()), 200, {"Content-Encoding": "gzip"})
        elif "br" in self.path:
            self.reply(text, 200, {"Content-Encoding": "br"})
        elif "length" in self.path:
            self.reply(text, 200, {"Location": f"/?key={escaped}"})
        else:
            self.wfile.write(f"HTTP/1.1 200 {key}\r\nTransfer-Encoding: chunked\r\nTrailer: Last\r\n\r\n".encode())
            for part in text[:12], text[12:]:
                self.wfile.write(f"{len(part):x}\r\n{part}\r\n".encode())
                time.sleep(0.05)
            self.wfile.write(f"0\r\nLast: {key}\r\n\r\n".encode())


class Proxy(Web):
    """Leads to the public address, whatever name it is asked for."""

    def do_CONNECT(self):
        note(f"proxy {self.path} {self.headers['Proxy-Authorization']}")
        near, far = self.connection, socket.create_connection((PUBLIC, self.path.split(":")[1]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = True
        while True:
            source = select.select([near, far], [], [])[0][0]
            if not (data := source.recv(65536)):
                return
            (far if source is near else near).sendall(data)


class Ssh(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"SSH-2.0-TheRig\r\n")
        self.rfile.readline()


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(65536):
            self.request.sendall(data)


class Sink(socketserver.StreamRequestHandler):
    def handle(self):
        note(f"sink {len(self.rfile.read())} bytes")


class Names(socketserver.BaseRequestHandler):
    """Knows no name, and answers any datagram."""

    def handle(self):
        query, server = self.request
        note(f"dns {query[12:]}")
        server.sendto(query[:2] + b"\x81\x83" + query[4:], self.client_address)


class Tcp(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 2048

    def handle_error(self, *_):
        pass


def tls(port, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"/srv/{certificate}.pem", f"/srv/{certificate}.key")
    server = Tcp(("", port), Web)
    server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    return server


os.chdir("/srv")
plain = {22: Ssh, 80: Web, 3128: Proxy, 7000: Echo, 7001: Sink, 8080: Web}
servers = [Tcp(("", port), handler) for port, handler in plain.items()]
servers += [tls(443, "site"), tls(8443, "site"), tls(9443, "stranger")]
servers += [socketserver.UDPServer((address, 53), Names) for address in ("127.0.0.1", PUBLIC)]
for server in servers:
    threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
