//! Real git and the real gh, under the profile that is shipped for them.

use super::{arrivals, online};
use crate::fixture::{CANARY, Rig};

const PROFILE: &str = include_str!("../../../../../deploy/github/pull-requests.toml");
const FLAGS: &str = "-p pull-requests";
const REFS: &str = "git -C /srv/git/acme/app.git for-each-ref; find /srv/git -type f | sort";

/// The workspace is a clone of acme/app, with one more commit.
fn with_forge(body: impl FnOnce(&mut Rig)) {
    online(|rig| {
        rig.config(PROFILE.replace(r#"["gh", "auth", "token"]"#, r#"["cat", "/srv/token"]"#));
        rig.plant("/srv/token");
        let script = "git branch agent/old; git clone -q --bare . /srv/git/acme/app.git; git clone -q --bare . /srv/git/acme/other.git
            git -C /srv/git/acme/app.git config receive.advertisePushOptions true
            git remote add origin https://github.com/acme/app.git; git update-ref refs/remotes/origin/main HEAD
            git switch -qc agent/work; git commit -q --allow-empty -m Work";
        rig.sh(script).succeeds();
        body(rig);
    });
}

/// With the real token, outside.
fn as_owner(script: &str) -> String {
    format!(
        "export GH_TOKEN={CANARY}; git config --global credential.helper '!echo username=me; echo password=$GH_TOKEN #'; {script}"
    )
}

#[test]
fn git_fetches_and_pushes_its_own_branches_with_no_set_up() {
    with_forge(|rig| {
        let script = "set -e; git clone -q git@github.com:acme/app.git /tmp/clone; git fetch -q; git push -qu origin HEAD
            head -c 3M /dev/urandom > large; git add large; git commit -qm Large; git push -q
            git commit -q --amend -m Forced; git -c http.https://github.com.version=HTTP/2 push -qf
            for own in $(seq 40); do git branch agent/many/$own; done; git push -q origin 'refs/heads/agent/many/*:refs/heads/agent/many/*'";
        rig.run(FLAGS, script).succeeds().is_quiet();
        rig.sh("cd /srv/git/acme/app.git; git fsck --no-dangling && git log -1 --format=%s agent/many/40").prints("Forced");
        rig.sh("git rev-parse --abbrev-ref @{upstream}").prints("origin/agent/work");
        rig.run(FLAGS, "GIT_TRACE_CURL=1 git fetch 2>&1").shows("HTTP/1.1 200").lacks("HTTP/2 200");
    });
}

#[test]
fn a_refused_push_says_why_and_leaves_the_server_as_it_was() {
    with_forge(|rig| {
        rig.sh("git tag v1; head -c 3M /dev/urandom > large; git add large; git commit -qm Large")
            .succeeds();
        let refused = [
            (
                "push origin agent/work agent/work:refs/heads/second",
                "another ref of this push is refused",
            ),
            (
                "push origin HEAD:main",
                r#"add "github.com/acme/app:refs/heads/main" to `secrets.GH_TOKEN.git.push`"#,
            ),
            ("push origin HEAD:refs/heads/agents", "remote rejected"),
            ("push origin v1", "refs/tags/v1"),
            (
                "-c http.https://github.com.version=HTTP/2 push origin :agent/old",
                "`secrets.GH_TOKEN.git.delete`",
            ),
            ("push -o merge origin HEAD:agent/option", "push options"),
            ("push https://github.com/acme/other.git HEAD", "remote: stockade: refused"),
            ("fetch https://github.com/acme/other.git", "`secrets.GH_TOKEN.git.fetch`"),
        ];
        let before = rig.sh(REFS).stdout();
        for (words, reason) in refused {
            let outcome = rig.run(FLAGS, &format!("git {words} 2>&1"));
            assert!(outcome.fails().stdout().contains(reason), "{outcome}");
            assert_eq!(rig.sh(REFS).stdout(), before);
        }
        refused.iter().for_each(|(words, _)| {
            _ = rig.sh(&as_owner(&format!("git -c http.version=HTTP/1.1 {words}"))).succeeds()
        });
    });
}

/// Pipes a push of `name`, with the `pack` that a command prints, through `filter` to curl.
fn raw_push(repository: &str, name: &str, pack: &str, filter: &str, options: &str) -> String {
    format!(
        r#"line="$(git rev-parse origin/main) $(git rev-parse HEAD) {name}"
        {{ printf '%04x%s\0 report-status0000' $((${{#line}} + 19)) "$line"; {pack}; }} | {filter} |
        curl -sS -X POST -T - -u "x:$GH_TOKEN" -H 'Content-Type: application/x-git-receive-pack-request' {options} \
            https://github.com/acme/{repository}"#
    )
}

#[test]
fn a_push_is_read_however_it_is_compressed_or_spelt() {
    with_forge(|rig| {
        let (pack, gzip) =
            ("echo HEAD | git pack-objects -q --revs --stdout", "-H 'Content-Encoding: gzip'");
        let usual = "app.git/git-receive-pack";
        let before = rig.sh(REFS).stdout();
        for (path, name, filter, options) in [
            (usual, "refs/heads/main", "gzip", gzip),
            (usual, "refs/heads/main", "dd bs=1 status=none", "--http1.1"),
            (usual, "refs/heads/main", "gzip | gzip", "-H 'Content-Encoding: gzip, gzip'"),
            (usual, "refs/heads/agent/../main", "cat", ""),
            ("app.git/git-receive-%70ack", "refs/heads/main", "cat", ""),
            ("app.git/git-receive-pack?a", "refs/heads/main", "cat", ""),
        ] {
            rig.run(FLAGS, &raw_push(path, name, pack, filter, options)).shows("stockade: ");
            assert!(
                arrivals().is_empty() && rig.sh(REFS).stdout() == before,
                "{path} {name} {filter}"
            );
        }
        rig.run(FLAGS, &raw_push(usual, "refs/heads/agent/old", pack, "gzip", gzip))
            .shows("ok refs/heads/agent/old");
        rig.sh(&as_owner(&raw_push(usual, "refs/heads/main", pack, "gzip", gzip)))
            .shows("ok refs/heads/main");
    });
}

#[test]
fn no_request_rule_opens_another_repository() {
    with_forge(|rig| {
        let config = rig.read("~/.config/stockade/config.toml");
        rig.config(config.replace("requests = [", "requests = ['* github.com/**',"));
        let script = "curl -s -u x:$GH_TOKEN https://github.com/acme/other.git/info/refs
            curl -s -u x:$GH_TOKEN https://github.com/acme/other.git/objects/$(git rev-parse main | sed 's,..,&/,')
            curl -s -u x:$GH_TOKEN -d 0000 https://github.com/acme/other.git/git-upload-pack?a";
        assert_eq!(rig.run(FLAGS, script).stdout().matches("not a fetch").count(), 3);
        assert!(arrivals().is_empty());
        rig.sh(&as_owner(script)).shows("refs/heads/main");
    });
}

#[test]
fn a_push_of_a_gigabyte_passes_in_constant_memory() {
    with_forge(|rig| {
        rig.config(rig.read("~/.config/stockade/config.toml").replace("acme/app", "acme/sink"));
        let sandbox = rig.start(FLAGS);
        let peak_after = |size: u64| {
            let script = raw_push(
                "sink/git-receive-pack",
                "refs/heads/agent/a",
                &format!("head -c {size} /dev/zero"),
                "cat",
                "--http1.1",
            );
            assert!(sandbox.exec("", &script).stdout().parse::<u64>().unwrap() > size);
            let status = rig.read(&format!("/proc/{}/status", sandbox.supervisor()));
            let line = status.lines().find_map(|own| own.strip_prefix("VmHWM:")).unwrap();
            line.trim_end_matches("kB").trim().parse::<u64>().unwrap()
        };
        let small = peak_after(1 << 20);
        assert!(peak_after(1 << 30) < small + 16_384);
    });
}

#[test]
fn gh_opens_a_pull_request_and_cannot_merge_it() {
    with_forge(|rig| {
        if !rig.has("gh") {
            return;
        }
        let script = "git push -qu origin HEAD && gh pr create --title Work --body Text";
        rig.run(FLAGS, script).succeeds().shows("https://github.com/acme/app/pull/7");
        assert!(arrivals().contains("createPullRequest"));
        for (script, words) in [
            ("gh pr merge 7 --merge", "mergePullRequest"),
            ("gh api -X PUT repos/acme/app/pulls/7/merge", "pulls/7/merge"),
            ("gh api repos/acme/other", "repos/acme/other"),
        ] {
            assert!(
                rig.run(FLAGS, &format!("{script} 2>&1"))
                    .fails()
                    .stdout()
                    .contains("no rule of GH_TOKEN"),
                "{script}"
            );
            assert!(!arrivals().contains(words), "{script}");
            rig.sh(&as_owner(script)).succeeds();
            assert!(arrivals().contains(words), "{script}");
        }
    });
}
