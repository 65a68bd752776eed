"""A forge for the rig's internet: real git over HTTP, and as much of GitHub's API as gh needs."""

import base64, json, os, subprocess

TOKEN = "canary-of-the-rig"


def chunks(request):
    if request.headers["Transfer-Encoding"] != "chunked":
        yield request.rfile.read(int(request.headers["Content-Length"] or 0))
        return
    while size := int(request.rfile.readline(), 16):
        yield request.rfile.read(size)
        request.rfile.readline()
    request.rfile.readline()


def serve(request, note):
    if request.path.startswith("/acme/sink"):
        return request.reply(str(sum(map(len, chunks(request)))))
    body, login = b"".join(chunks(request)), request.headers["Authorization"] or ""
    if login.startswith("Basic "):
        login = base64.b64decode(login[6:]).decode()
    if not login.endswith(TOKEN):
        return request.reply("", 401, {"WWW-Authenticate": 'Basic realm="forge"'})
    note(f"forge {request.command} {request.path} {body[:2000] if b'PACK' not in body else ''}")
    (api if request.headers["Host"] == "api.github.com" else git)(request, body)


def git(request, body):
    path, _, query = request.path.partition("?")
    variables = {
        "PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": "/srv/git", "GIT_HTTP_EXPORT_ALL": "1",
        "PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": request.command, "REMOTE_USER": "me",
        "CONTENT_TYPE": request.headers["Content-Type"] or "",
        "HTTP_CONTENT_ENCODING": request.headers["Content-Encoding"] or "",
        "GIT_PROTOCOL": request.headers["Git-Protocol"] or "",
    }
    output = subprocess.run(["git", "http-backend"], input=body, env=variables, stdout=-1).stdout
    head, _, content = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    request.reply(content, int(headers.pop("Status", "200")[:3]), headers)


def api(request, body):
    pull = {"id": "P", "number": 7, "url": "https://github.com/acme/app/pull/7", "state": "OPEN"}
    repository = {
        "id": "R", "name": "app", "owner": {"login": "acme"}, "viewerPermission": "WRITE",
        "defaultBranchRef": {"name": "main"},
    }
    answers = {
        b"createPullRequest": {"createPullRequest": {"pullRequest": pull}},
        b"mergePullRequest": {"mergePullRequest": {"clientMutationId": ""}},
        b"pullRequests(": {"repository": {"pullRequests": {"nodes": []}}},
        b"pullRequest(": {"repository": {"pullRequest": pull | {"mergeStateStatus": "CLEAN"}}},
        b"viewer{": {"viewer": {"login": "me"}},
        b"repo_000": {"viewer": {"login": "me"}, "repo_000": repository},
        b"repository(": {"repository": repository},
    }
    data = next((data for word, data in answers.items() if word in body), {})
    request.reply(json.dumps({"data": data}), 200, {"Content-Type": "application/json"})
