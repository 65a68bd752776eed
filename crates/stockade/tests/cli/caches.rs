//! `--caches`: the host's package caches show through, and nothing written inside reaches them.

use crate::fixture::{CANARY, case};

const CACHES: &[&str] = &[
    "~/.cargo/registry",
    "~/.cargo/git",
    "~/.npm/_cacache",
    "~/.local/share/pnpm/store",
    "~/.cache/pip",
    "~/.cache/uv",
    "~/go/pkg/mod",
];

#[test]
fn each_shows_only_when_asked_and_takes_writes_that_stay_inside() {
    case(|rig| {
        for cache in CACHES {
            rig.plant(&format!("{cache}/index/package"));
            rig.withholds("", &format!("cat {cache}/index/package"));
        }
        let change = |cache| {
            format!(
                "cd {cache}; cat index/package; echo x >>index/package; rm -r index; mkdir index; touch index/new;"
            )
        };
        let outcome = rig.run(
            "--caches --net none",
            &format!("set -e; {}", CACHES.iter().map(change).collect::<String>()),
        );
        assert_eq!(outcome.succeeds().stdout().matches(CANARY).count(), CACHES.len());
        for cache in CACHES {
            assert_eq!(
                rig.sh(&format!("cd {cache}/index; ls; cat *")).stdout().trim(),
                format!("package\n{CANARY}")
            );
        }
    });
}

#[test]
fn two_launches_write_at_once_and_no_credential_comes_along() {
    case(|rig| {
        rig.write("~/.cargo/registry/package", "first\n");
        rig.plant("~/.cargo/credentials.toml");
        rig.withholds("--caches", "cat ~/.cargo/credentials.toml");
        let script = "cd ~/.cargo/registry; echo own >package; echo ready; read line; cat package";
        let mut job = rig.spawn(&format!("exec stockade run --caches -- sh -c '{script}'"));
        job.expect("ready");
        rig.run("--caches", "cd ~/.cargo/registry; echo second >>package; cat package")
            .prints("first\nsecond");
        job.send("\n");
        job.wait().prints("ready\nown");
    });
}

#[test]
fn a_cache_that_a_variable_has_moved_is_where_that_variable_leads_inside() {
    case(|rig| {
        rig.write("/srv/modules/package", "go ");
        rig.write("~/elsewhere/uv/package", "uv");
        rig.env("GOMODCACHE", "/srv/modules").env("UV_CACHE_DIR", "/home/user/elsewhere/uv");
        rig.run("--caches", "cat $GOMODCACHE/package $UV_CACHE_DIR/package").prints("go uv");
    });
}

#[test]
fn it_is_refused_under_a_lock_and_said_to_be_missing_without_namespaces() {
    case(|rig| {
        rig.plant("~/.cargo/registry/package");
        if rig.hosts().iter().any(|host| host.contains("namespaces")) {
            let outcome = rig.run("--caches --without namespaces", "cat ~/.cargo/registry/package");
            outcome.lacks(CANARY).says(&["package caches"]);
        }
        rig.config(
            "profiles.default.locked = true\nprofiles.cached = { locked = true, caches = true }",
        );
        rig.refuses("--caches", &["--caches", "locked"]);
        rig.plant("/srv/private/package");
        rig.withholds("-p cached -e UV_CACHE_DIR=/srv/private", "cat /srv/private/* ~/.cache/uv/*");
        rig.run("-p cached", "cat ~/.cargo/registry/package").shows(CANARY);
    });
}
