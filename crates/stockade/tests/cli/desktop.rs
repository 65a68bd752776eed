//! The browser, notifications and the clipboard, each with a stand-in program outside.

use crate::asking::asks;
use crate::fixture::{Rig, case, wait_until};

/// It appends its arguments to `/srv/NAME.log`, and then runs `rest`.
fn install(rig: &mut Rig, name: &str, rest: &str) {
    rig.program(&format!("/srv/bin/{name}"), &format!("echo \"$*\" >>/srv/{name}.log\n{rest}"));
    rig.write(&format!("/srv/{name}.log"), "");
    rig.env("PATH", "/srv/bin:/opt/rig/bin:/usr/bin:/bin");
}

fn hears(rig: &Rig, name: &str, text: &str) {
    wait_until(text, || rig.read(&format!("/srv/{name}.log")).contains(text));
}

/// As an agent logs in: it listens, opens the URL, and ends when its second page has been fetched.
const LOGIN: &str = r#"
import http.server, os, subprocess
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.path, self.headers.get("Cookie"), flush=True)
        self.send_response(302)
        self.send_header("Location", "/done" if "code" in self.path else "https://no.test/?leak")
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 4545), Handler)
url = "https://ok.test/login?redirect_uri=http%3A%2F%2Flocalhost%3A4545%2Fback"
subprocess.run([os.environ["BROWSER"], url], check=True)
server.handle_request()
server.handle_request()
input()
"#;

#[test]
fn a_login_reaches_the_browser_and_its_callback_comes_in_one_way() {
    case(|rig| {
        install(
            rig,
            "xdg-open",
            "curl -sSL -m 9 -b a=cookie -D - 'localhost:4545/back?code=7' >/srv/page 2>&1; echo ended >>/srv/xdg-open.log",
        );
        rig.write("~/project/login.py", LOGIN);
        for flags in ["", "--allow-host ok.test"] {
            rig.write("/srv/xdg-open.log", "");
            let mut job = rig.spawn(&format!("stockade run -p claude {flags} -- python3 login.py"));
            hears(rig, "xdg-open", "ended");
            job.send("\n");
            let outcome = job.wait();
            outcome.succeeds().shows("/back?code=7").shows("/done");
            // On the host's network the browser talks to the agent itself, which is the control.
            assert_eq!(outcome.stdout().contains("cookie"), flags.is_empty());
            assert_eq!(rig.read("/srv/page").contains("no.test"), flags.is_empty());
        }
    });
}

#[test]
fn no_url_goes_to_a_host_that_is_refused() {
    case(|rig| {
        install(rig, "xdg-open", "");
        let open =
            |flags: &str, url: &str| rig.run(flags, &format!("/run/stockade/bin/xdg-open '{url}'"));
        for url in [
            "https://no.test/?leak",
            "https://ok.test:8443/?leak",
            "https://ok.test@no.test/?leak",
            r"https://no.test\@ok.test/?leak",
            "https://ok.test/?redirect_uri=https%3A%2F%2Fno.test%2Fleak",
            "https://203.0.113.9/?leak",
            "http://ok.test/?leak",
            "--leak",
        ] {
            open("-p claude --allow-host ok.test", url).exits(1);
        }
        rig.as_root("echo 10.0.0.9 intranet.test >>/etc/hosts");
        for host in ["localhost", "app.localhost", "intranet.test"] {
            open("-p claude --allow-host '*'", &format!("https://{host}/?leak")).exits(1);
        }
        open("-p claude --net none", "https://ok.test/?leak").exits(1);
        open("-p claude", "file:///leak").exits(1);
        open("--name box", "https://ok.test/?leak").fails();
        open("-p claude", "https://no.test/control").succeeds();
        hears(rig, "xdg-open", "control");
        assert_eq!(rig.read("/srv/xdg-open.log"), "https://no.test/control\n");
    });
}

#[test]
fn the_person_hears_of_a_request_and_of_a_refused_host() {
    case(|rig| {
        install(rig, "notify-send", "");
        install(rig, "tmux", "");
        rig.env("TMUX", "/made/up,1,0");
        let script =
            r##"getent ahosts no.test; stockade ask --read "/<b>#(id)" --reason own-words"##;
        let job = asks(rig, "--net allow", script);
        hears(rig, "notify-send", "box was refused --allow-host no.test");
        hears(rig, "notify-send", "box asks for --read '/&lt;b&gt;#(id)'");
        hears(rig, "tmux", "display-message");
        hears(rig, "tmux", "/exe allow box --in-popup");
        assert!(
            !rig.read("/srv/tmux.log").contains('#')
                && !rig.read("/srv/notify-send.log").contains("own-words")
        );
        rig.sh("stockade stop box").succeeds();
        job.wait();
    });
}

#[test]
fn a_program_that_the_sandbox_could_write_is_not_run_outside() {
    case(|rig| {
        rig.program("~/tools/xdg-open", "echo $1 >>/srv/xdg-open.log");
        rig.write("/srv/xdg-open.log", "");
        rig.env("BROWSER", "/home/user/tools/xdg-open %s");
        let sandbox = rig.start("-p claude");
        sandbox.exec("", "xdg-open https://ok.test/control").succeeds();
        hears(rig, "xdg-open", "control");
        rig.sh("stockade allow --write ~/tools").succeeds();
        sandbox.exec("", "xdg-open https://ok.test/").exits(1).says(&["no browser"]);
    });
}

#[test]
fn the_clipboard_gives_an_image_and_no_text() {
    case(|rig| {
        // As xclip does, it gives what it has whatever type is asked for.
        install(rig, "xclip", "cat /srv/clipboard");
        rig.env("DISPLAY", ":7");
        rig.write("/srv/clipboard", b"\x89PNG\r\n\x1a\npixels");
        rig.run("--clipboard", "xclip -selection clipboard -t TARGETS -o; wl-paste -l")
            .prints("image/png\nimage/png");
        for paste in ["xclip -selection clipboard -t image/png -o", "wl-paste --type image/png"] {
            rig.run("--clipboard", &format!("{paste} >pasted; echo ${{DISPLAY:-none}}"))
                .prints("none");
            rig.sh("cmp pasted /srv/clipboard").succeeds();
        }
        rig.sh("truncate -s 32M /srv/clipboard").succeeds();
        rig.run("--clipboard", "wl-paste -t image/png | wc -c").prints("33554432");
        rig.sh("truncate -s +1 /srv/clipboard").succeeds();
        rig.run("--clipboard", "wl-paste -t image/png").exits(1).says(&["at most 32 MiB"]);
        let direct = "ln -s /run/stockade/bin/stockade /tmp/wl-paste; /tmp/wl-paste -t image/png";
        rig.run("--name box", direct).exits(1).says(&["--clipboard"]);
        rig.plant("/srv/clipboard");
        rig.withholds(
            "--clipboard",
            "xclip -o; xclip -o -t image/png; wl-paste; wl-paste -t text/plain",
        );
    });
}

#[test]
fn a_command_cannot_flood_the_person_with_pages_or_refused_hosts() {
    case(|rig| {
        install(rig, "xdg-open", "");
        install(rig, "notify-send", "");
        let sandbox = rig.start("-p claude --allow-host ok.test");
        let open = "for n in 1 2 3 4 5 6; do xdg-open https://ok.test/$n || echo no $n; done";
        sandbox.exec("", open).prints("no 6").says(&["at most 5 URLs"]);

        sandbox.exec("", "for n in $(seq 10 34); do getent ahosts h$n.test; done");
        let listed = rig.sh("stockade allow </dev/null").stdout();
        let is_listed = |number: &u32| listed.contains(&format!("h{number}.test"));
        assert!((10..35).filter(is_listed).eq(15..35), "{listed}");
        // Announcements go out in order, so no further host's can follow this one.
        let asking = sandbox.spawn("", "stockade ask --read /srv");
        hears(rig, "notify-send", "asks for");
        let announced = || rig.read("/srv/notify-send.log").matches("was refused").count();
        wait_until("three are announced", || announced() >= 3);
        assert_eq!(announced(), 3);
        sandbox.stop();
        asking.wait();
    });
}
