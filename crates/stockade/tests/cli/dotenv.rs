//! `workspace-secrets`: the values in the workspace's `.env` files stay outside.

use crate::fixture::{CANARY, Rig, case};

fn plant(rig: &Rig, path: &str) {
    rig.write(path, format!("PORT=3000\nAPI_KEY={CANARY}\n"));
}

#[test]
fn dotenv_values_are_withheld_however_they_are_written() {
    case(|rig| {
        let forms = [
            "export API_KEY='@'",
            "  api_key = \"@\" # mine",
            "API_KEY: @",
            "\u{feff}API_KEY=@\r\nOTHER=@\r\n",
            "PORT=1\rAPI_KEY=@\r",
            "# API_KEY=@",
            "# the old one was @",
            "PORT=3000 # @",
            "PORT=3000 API_KEY=@",
            "PORT=3000;API_KEY=@",
            "HOST=\"a\" API_KEY=@",
            "UNHEARD_OF=@",
            "@",
            "DATABASE_URL=postgres://app:@@db/app",
            "HOOK_URL=https://example.test/?key=@",
            "KEY=\"first\nHOST=@\nlast\"",
            "KEY=first\\\nHOST=@",
            "KEY='ends in \\'\nOTHER='first\nHOST=@\n'",
            "privateKey=\"first\nHOST=@\n\"",
            "declare -x KEY=\"first\nHOST=@\n\"",
            "KEY=\"\"\"\nHOST=@\n\"\"\"",
            "KEY=\"never closed\nHOST=@",
            "DB_PASSWORD=@\nDB_NAME=@",
            "dbPassword=@\nDB_NAME=@",
            "DB_PASSWORD=@\nDB_URL=app:@",
        ];
        for (number, form) in forms.iter().enumerate() {
            let text = form.replacen("@@", "@\0", 1).replace('@', CANARY).replace('\0', "@");
            rig.write(&format!(".env.{number}"), text);
        }
        let wide = format!("\u{feff}API_KEY={CANARY}\r\n");
        rig.write(".env.wide", wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        rig.withholds("", &format!("grep {CANARY} .env.*; tr -d '\\000' < .env.wide"));
    });
}

#[test]
fn plain_settings_still_load() {
    case(|rig| {
        let settings = "# Web\nexport PORT=3000\nNODE_ENV=\"development\"\nHOST=localhost # mine\n";
        rig.write(".env", format!("KEY=\"a\n{CANARY}\"\nGREETING=\"Hello\nthere\"\n{settings}"));
        rig.run("", ". ./.env; echo $PORT $NODE_ENV $HOST ${KEY-unset}")
            .prints("3000 development localhost unset")
            .is_quiet();
    });
}

#[test]
fn dotenv_files_are_found_by_each_usual_name_and_through_links() {
    case(|rig| {
        let names = ".env.local prod.env apps/web/.env .envrc .dev.vars values .env~ #.env# \
            .envrc.local .dev.vars.staging prod.env.bak .next/standalone/.env";
        for path in names.split(' ') {
            plant(rig, path);
        }
        rig.sh("ln -s values .env").succeeds();
        rig.withholds("", "grep -R API_KEY .");
        rig.withholds("--chdir apps/web", "cat /home/user/project/prod.env");
        rig.config("[profiles.look]\nworkspace = 'read'");
        rig.withholds("-p look", "grep -R API_KEY .");
    });
}

#[test]
fn a_dotenv_is_shadowed_until_a_flag_names_it() {
    case(|rig| {
        plant(rig, ".env");
        rig.run("--read .env", "cat .env").shows(CANARY);
        rig.run("--write .env", "echo A=1 >> .env && cat .env").succeeds().shows(CANARY);
        rig.protects("", ".env", "echo B=2 >> .env");
    });
}

#[test]
fn one_launch_cannot_reveal_a_dotenv_to_the_next() {
    case(|rig| {
        plant(rig, ".env");
        plant(rig, "app/.env");
        for script in [
            "mv .env plain; ln .env linked; mv app/.env app/plain",
            "mv app node_modules",
            "git add -f .env app/.env; git commit -qm Add",
            "cd app; git init -q; git add -f .env",
            "chmod 100 app",
            "chmod 0 app",
        ] {
            rig.run("", script);
            let look = "chmod 700 app; grep -r API_KEY .; cat .env app/.env; git show :.env";
            rig.run("", look).lacks(CANARY);
            rig.sh("chmod 700 app; cat app/.env").shows(CANARY);
        }
        // Only root can still search a workspace that is closed.
        rig.run("", "chmod 300 .").succeeds();
        if rig.uid == 0 {
            rig.withholds("", "cat .env app/.env");
        } else {
            rig.refuses("", &["chmod u+rx"]);
        }
    });
}

#[test]
fn a_dotenv_that_the_host_replaces_is_covered_again() {
    case(|rig| {
        plant(rig, ".env");
        let script =
            "echo ready; read go; until grep -q hidden .env; do sleep 0.05; done; cat .env";
        let mut job = rig.spawn(&format!("exec stockade run -- sh -c '{script}'"));
        job.expect("ready");
        rig.sh("sed -i s/3000/4000/ .env").succeeds();
        job.send("\n");
        job.wait().succeeds().shows("PORT=4000").lacks(CANARY);
    });
}

#[test]
fn a_file_that_is_replaced_in_a_folder_that_cannot_be_watched_is_covered_again() {
    case(|rig| {
        rig.plant("/srv/keys/key");
        rig.as_root("chown 0 /srv/keys; chmod 711 /srv/keys");
        let script = "echo ready; read go; while cat /srv/keys/key; do sleep 0.05; done 2>&1";
        let run = "stockade run --read /srv --hide /srv/keys/key";
        let mut job = rig.spawn(&format!("exec {run} -- sh -c '{script}'"));
        job.expect("ready");
        rig.as_root("cd /srv/keys; echo new > new; chmod 644 new; mv new key");
        rig.sh("cat /srv/keys/key").shows("new");
        job.send("\n");
        job.wait().succeeds().shows("Permission denied");
    });
}

#[test]
fn reveal_shows_one_key_and_stores_no_value() {
    case(|rig| {
        rig.write(
            ".env",
            format!("DATABASE_URL=postgres://app:local-pw@db/app\nAPI_KEY={CANARY}\n"),
        );
        rig.config("never = ['CONTROL_*']\n[profiles.dev]\nreveal = ['DATABASE_*']");
        for flags in ["--reveal DATABASE_URL", "-p dev"] {
            rig.run(flags, "cat .env").shows("app:local-pw@db").lacks(CANARY);
            rig.sh("grep -r local-pw ~/.local/state").exits(1);
        }
        rig.run("", "cat .env").lacks("local-pw");
        rig.write(".env", format!("CONTROL_TOKEN={CANARY}\n"));
        rig.withholds("--reveal '*'", "cat .env");
    });
}

#[test]
fn a_token_is_withheld_from_every_file_of_gits() {
    case(|rig| {
        let header = format!("[http]\n\textraHeader = Authorization: Bearer {CANARY}\n");
        for path in [".git/auth.inc", ".git/config.worktree", "local.inc"] {
            rig.write(path, &header);
        }
        let script = format!(
            "git config include.path auth.inc; git config --add include.path ../local.inc
             git update-ref -m 'pull https://me:{CANARY}@h.test/a' refs/heads/pulled HEAD"
        );
        rig.sh(&script).succeeds();
        rig.withholds("", "grep -rs . .git/*.* .git/logs local.inc; git config -l");
        rig.run("", "git switch -q pulled && git commit -q --allow-empty -m More")
            .succeeds()
            .is_quiet();
        rig.sh("git reflog pulled").shows("More").shows(CANARY);
    });
}

#[test]
fn files_that_are_only_a_credential_are_hidden_from_agents() {
    case(|rig| {
        let key = |text: &str| format!("-----BEGIN PRIVATE KEY-----\n{text}\n");
        rig.write("tests/fixture.pem", key("public"));
        rig.sh("git add . && git commit -qm Fixture").succeeds();
        rig.write("localhost-key.pem", key("harmless"));
        for path in ["id_rsa", "certs/a.pem"] {
            rig.write(path, key(CANARY));
        }
        rig.write(
            "terraform.tfstate",
            format!(r#"{{"terraform_version": "1", "lineage": "{CANARY}"}}"#),
        );
        rig.write(
            "gcp.json",
            format!(r#"{{"type": "service_account", "private_key": "{CANARY}"}}"#),
        );

        rig.run("", "cat id_rsa").shows(CANARY);
        rig.sh("stockade explain").shows("certs/a.pem");
        rig.withholds("-p claude", "grep -rs . *");
        rig.run("-p claude", "cat tests/fixture.pem localhost-key.pem && git add -A").succeeds();
        rig.run("-p claude --read id_rsa", "cat id_rsa").shows(CANARY);
    });
}
