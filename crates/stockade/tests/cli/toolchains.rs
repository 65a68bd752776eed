//! Toolchains in the caller's home, as stand-ins laid out like the real ones.

use crate::fixture::{CANARY, HOME, Rig, case};

/// Defines `tool FILE SCRIPT`, `data FILE` and `link TARGET NAME`, which make their folders.
const PRELUDE: &str = r#"set -e; cd
    tool() { mkdir -p "${1%/*}"; printf '#!%s\n%s\n' "${3:-/bin/sh}" "$2" > "$1"; chmod +x "$1"; }
    data() { mkdir -p "${1%/*}"; echo works > "$1"; }
    link() { mkdir -p "${2%/*}"; ln -s "$1" "$2"; }
"#;

fn put_on_path(rig: &mut Rig, folder: &str) {
    let folder = rig.sh(&format!("printf %s {folder}")).stdout();
    rig.env("PATH", format!("{folder}:/opt/rig/bin:/usr/bin:/bin"));
}

/// With `folder` on `PATH`, `tool` prints "works", as the command and from a shell, and the file
/// at `private` stays out of view.
fn layout(folder: &str, private: &str, script: &str) {
    case(|rig| {
        rig.sh(&format!("{PRELUDE}{script}")).succeeds();
        rig.plant(private);
        put_on_path(rig, folder);
        rig.sh("tool").prints("works");
        for host in rig.hosts() {
            rig.run(host, "tool").prints("works");
            rig.sh(&format!("stockade run {host} -- tool")).prints("works");
            rig.withholds(host, &format!("cat {}", rig.path(private).display()));
        }
    });
}

#[test]
fn nvm() {
    layout(
        "~/.nvm/versions/node/v22.1.0/bin",
        "~/.nvm/versions/node/v22.1.0/etc/npmrc",
        r#"v=$HOME/.nvm/versions/node/v22.1.0; m=$v/lib/node_modules; data .nvm/.git/HEAD
        tool $v/bin/node 'exec sh "$@"'; data $m/dependency/index.js
        tool $m/tool/cli.js "cat $m/dependency/index.js" '/usr/bin/env node'
        link ../lib/node_modules/tool/cli.js $v/bin/tool"#,
    );
}

#[test]
fn fnm() {
    layout(
        "$XDG_RUNTIME_DIR/fnm_multishells/7_1/bin",
        "~/.local/share/keyrings/login",
        r#"f=$HOME/.local/share/fnm; v=$f/node-versions/v22.1.0/installation
        data $v/lib/data; tool $v/bin/tool 'cat "${0%/*}/../lib/data"'
        link $v $f/aliases/default; link $f/aliases/default $XDG_RUNTIME_DIR/fnm_multishells/7_1"#,
    );
}

#[test]
fn mise() {
    layout(
        "~/.local/share/mise/shims",
        "~/.config/mise/age.txt",
        r#"tool .local/bin/mise 'exec ~/.local/share/mise/installs/$(cat ~/.tool-versions)/bin/tool'
        echo tool/1 > .tool-versions; tool .local/share/mise/installs/tool/1/bin/tool 'echo works'
        link ~/.local/bin/mise .local/share/mise/shims/tool"#,
    );
}

#[test]
fn pyenv() {
    layout(
        "~/.pyenv/shims",
        "~/.pypirc",
        r#"p=$HOME/.pyenv; tool $p/shims/tool "exec $p/libexec/pyenv"; echo 3.12.1 > $p/version
        tool $p/libexec/pyenv "exec $p/versions/\$(cat $p/version)/bin/tool"
        tool $p/versions/3.12.1/bin/tool 'echo works'"#,
    );
}

#[test]
fn uv() {
    layout(
        "~/.local/bin",
        "~/.local/share/uv/credentials/credentials.toml",
        r#"p=$HOME/.local/share/uv/python/cpython-3.12; v=$HOME/.local/share/uv/tools/tool
        mkdir -p $p/bin; cp /bin/sh $p/bin/python; data $p/lib/os.py
        data $v/pyvenv.cfg; data $v/lib/tool.py; link $p/bin/python $v/bin/python
        tool $v/bin/tool "cat $p/lib/os.py $v/lib/tool.py $v/pyvenv.cfg | uniq" $v/bin/python
        link $v/bin/tool .local/bin/tool"#,
    );
}

#[test]
fn pipx() {
    layout(
        "~/.local/bin",
        "~/.local/share/pipx/logs/install.log",
        r#"p=$HOME/.local/share/pipx; v=$p/venvs/tool
        data $v/pyvenv.cfg; data $v/lib/tool.py; link /bin/sh $v/bin/python
        tool .local/bin/tool "cat $v/lib/tool.py" $v/bin/python"#,
    );
}

#[test]
fn pip_with_user() {
    layout(
        "~/.local/bin",
        "~/.local/share/python_keyring/keyring_pass.cfg",
        r#"data .local/lib/python3.12/tool.py
        tool .local/bin/tool 'cat "${PYTHONUSERBASE:-$HOME/.local}/lib/python3.12/tool.py"'"#,
    );
}

#[test]
fn rustup() {
    layout(
        "~/.cargo/bin",
        "~/.cargo/credentials.toml",
        r#"tool .cargo/bin/rustup 'exec "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/bin/tool"'
        tool .rustup/toolchains/stable/bin/tool 'echo works'; link rustup .cargo/bin/tool"#,
    );
}

#[test]
fn conda() {
    layout(
        "~/miniforge3/envs/work/bin",
        "~/miniforge3/.condarc",
        r#"e=$HOME/miniforge3/envs/work; data $e/conda-meta/history; data $e/ssl/cacert.pem
        data $e/lib/libz.so; tool $e/bin/tool "cat $e/lib/libz.so $e/ssl/cacert.pem | uniq""#,
    );
}

#[test]
fn homebrew() {
    layout(
        "/srv/linuxbrew/bin",
        "/srv/linuxbrew/var/postgresql/data",
        r#"b=/srv/linuxbrew; data $b/Cellar/zlib/1.3/lib/libz.so; link ../Cellar/zlib/1.3 $b/opt/zlib
        tool $b/Cellar/tool/1.0/bin/tool "cat $b/opt/zlib/lib/libz.so"
        link ../Cellar/tool/1.0/bin/tool $b/bin/tool"#,
    );
}

#[test]
fn nix() {
    case(|rig| {
        rig.as_root("mkdir -m 777 /nix");
        let script = r#"data /nix/store/a-libc/lib/libc.so
            tool /nix/store/b-tool/bin/tool 'cat /nix/store/a-libc/lib/libc.so'
            link /nix/store/b-tool/bin/tool /nix/store/c-profile/bin/tool
            p=$HOME/.local/state/nix/profiles; link /nix/store/c-profile $p/profile-1-link
            link profile-1-link $p/profile; link $p/profile ./.nix-profile"#;
        rig.sh(&format!("{PRELUDE}{script}")).succeeds();
        put_on_path(rig, "~/.nix-profile/bin");
        rig.hosts().into_iter().for_each(|host| _ = rig.run(host, "tool").prints("works"));
    });
}

#[test]
fn a_projects_bin_on_path_does_not_open_the_project() {
    layout(
        "~/neighbour/bin",
        "~/neighbour/lib/source.rb",
        "mkdir -p neighbour/.git; tool neighbour/bin/tool 'echo works'",
    );
}

#[test]
fn a_mixed_folder_on_path_shows_only_its_programs() {
    layout("~/Downloads", "~/Downloads/taxes.pdf", "tool Downloads/tool 'echo works'");
}

#[test]
fn credentials_among_programs_are_hidden() {
    case(|rig| {
        rig.program("~/bin/tool", "echo works");
        put_on_path(rig, "~/bin");
        for name in [".env", "deploy.pem", "api_token.txt"] {
            rig.plant(&format!("~/bin/{name}"));
            for host in rig.hosts() {
                rig.withholds(host, &format!("cat {HOME}/bin/{name}"));
                rig.run(host, "tool").prints("works");
            }
        }
    });
}

#[test]
fn a_link_on_path_to_a_private_file_or_folder_opens_nothing() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.sh("mkdir ~/bin && ln -s ~/.ssh/key ~/.ssh ~/bin && mv ~/bin/.ssh ~/bin/folder");
        rig.sh("ln -s ~/.ssh bin").succeeds();
        put_on_path(rig, "~/bin:$PWD/bin");
        for host in rig.hosts() {
            rig.withholds(host, &format!("cat {HOME}/bin/key {HOME}/bin/folder/key bin/key"));
        }
    });
}

#[test]
fn a_toolchain_is_read_only_and_its_caches_are_writable_and_private() {
    case(|rig| {
        rig.program("~/.cargo/bin/cargo", "");
        rig.write("~/.rustup/settings.toml", "");
        put_on_path(rig, "~/.cargo/bin");
        let caches = [
            ("CARGO_HOME", "/home/user/.cargo"),
            ("GOPATH", "/srv/go"),
            ("npm_config_cache", "/srv/npm"),
            ("PIP_CACHE_DIR", "/home/user/caches/pip"),
        ];
        for (name, folder) in caches {
            rig.env(name, folder).plant(&format!("{folder}/cached"));
        }
        for host in rig.hosts() {
            for path in ["/home/user/.cargo/bin/cargo", "/home/user/.rustup/settings.toml"] {
                rig.protects(host, path, &format!("echo >> {path}"));
            }
            for (name, folder) in caches {
                let script =
                    format!("mkdir -p ${name} && cd ${name} && touch new && test ! -e cached");
                rig.run(host, &script).succeeds();
                assert!(!rig.exists(&format!("{folder}/new")), "{name}");
            }
        }
    });
}

#[test]
fn gpu_shows_compute_devices_and_not_the_display() {
    case(|rig| {
        rig.refuses("--gpu", &["--gpu", "driver"]);
        rig.as_root(
            "cd /dev; mkdir dri; for node in nvidia0 nvidiactl kfd dri/renderD128 dri/card0; do
                echo > $node; chmod 666 $node; done",
        );
        // Only a real device can be written. It shares Landlock's rule for /dev/zero.
        rig.as_root("touch /dev/nvidia-uvm; mount --bind /dev/zero /dev/nvidia-uvm");
        for host in rig.hosts() {
            for node in ["nvidia0", "nvidiactl", "kfd", "dri/renderD128"] {
                rig.denies(host, &format!("head -c1 /dev/{node}"));
                rig.run(&format!("{host} --gpu"), &format!("head -c1 /dev/{node}")).succeeds();
            }
            rig.run(&format!("{host} --gpu"), "echo > /dev/nvidia-uvm").succeeds();
            rig.denies(&format!("{host} --gpu"), "head -c1 /dev/dri/card0");
        }
    });
}

#[test]
fn a_profile_adds_a_toolchain_and_cannot_reach_above_its_folder() {
    case(|rig| {
        rig.write("/srv/acme/sdk/lib", "works");
        rig.write("/srv/acme/acme.ini", format!("level = 2\ntoken = {CANARY}\n"));
        rig.plant("/srv/acme/login");
        rig.env("ACME_HOME", "/srv/acme");
        let table =
            "[profiles.default.toolchains.acme]\nfolder = '~/.acme'\nvariable = 'ACME_HOME'";
        rig.config(format!("{table}\nread = ['sdk']\nimport = ['*.ini']"));
        let show = "cat /srv/acme/sdk/lib ~/.acme/acme.ini /srv/acme/login";
        rig.run("", show).shows("workslevel = 2").lacks(CANARY);
        rig.config(format!("{table}\nread = ['../.ssh']"));
        rig.refuses("", &["below its folder"]);
    });
}

#[test]
fn a_kit_shows_its_parts_and_can_write_beside_them() {
    case(|rig| {
        rig.sh(&format!("{PRELUDE} data .dotnet/sdk/9/a; data .cache/ms-playwright/chromium-1/a; data .nvm/versions/node/v20/a")).succeeds();
        rig.plant("~/.dotnet/corefx/cryptography/key");
        let script = "cd; cat .dotnet/sdk/9/a .cache/ms-playwright/*/a .nvm/versions/*/*/a && touch .dotnet/sentinel .cache/ms-playwright/lock";
        rig.run("", script).succeeds();
        rig.withholds("", "cat ~/.dotnet/corefx/*/key");
        assert!(!rig.exists("~/.dotnet/sentinel"));
    });
}

#[test]
fn mises_trust_comes_in_for_this_project_alone() {
    case(|rig| {
        rig.sh(&format!("{PRELUDE} t=.local/state/mise/trusted-configs; link ~/project $t/own; link ~/other $t/other")).succeeds();
        for host in rig.hosts() {
            rig.run(host, "cd ~/.local/state/mise/trusted-configs; ls; readlink own")
                .prints("own\n/home/user/project");
        }
    });
}

#[test]
fn a_search_path_comes_in_without_its_secrets_and_never_as_the_home() {
    case(|rig| {
        rig.write("~/src/lib/module.py", "works");
        rig.write("~/src/lib/.env", format!("API_KEY={CANARY}"));
        rig.write("~/certs/store.jks", "store");
        ["~/.ssh/key", "~/notes", "~/certs/other"].iter().for_each(|path| rig.plant(path));
        rig.env("PYTHONPATH", format!("{HOME}/src/lib:{HOME}:{HOME}/.ssh"));
        rig.env(
            "JAVA_TOOL_OPTIONS",
            format!("-Xmx1g -Djavax.net.ssl.trustStore={HOME}/certs/store.jks"),
        );
        rig.run("", "cat ~/src/lib/module.py ~/certs/store.jks")
            .prints("worksstore")
            .says(&["PYTHONPATH", "--read"]);
        for path in ["src/lib/.env", ".ssh/key", "notes", "certs/other"] {
            rig.withholds("", &format!("cat ~/{path}"));
        }
    });
}

#[test]
fn a_login_shell_keeps_the_path() {
    case(|rig| {
        rig.program("~/.cargo/bin/tool", "echo works");
        rig.as_root("echo PATH=/usr/bin:/bin >/etc/profile");
        put_on_path(rig, "~/.cargo/bin");
        rig.sh("bash -lc tool").fails();
        for host in rig.hosts() {
            rig.run(host, "bash -lc tool; sh -lc tool").prints("works\nworks");
        }
        rig.run("", "echo 'echo own' >~/.profile").succeeds();
        rig.run("", "sh -lc true").prints("own");
    });
}

#[test]
fn a_venv_whose_interpreter_is_out_of_view_is_named_and_kept_whole() {
    case(|rig| {
        let layout = "tool conda/bin/python 'echo works'; data project/.venv/pyvenv.cfg; link ~/conda/bin/python project/.venv/bin/python";
        rig.sh(&format!("{PRELUDE}{layout}")).succeeds();
        let flag = format!("--read {HOME}/conda");
        rig.run(&flag, "touch .venv/new && .venv/bin/python").prints("works");
        rig.run("", ".venv/bin/python").fails().says(&[".venv", &flag]);
        rig.protects("", "~/project/.venv/pyvenv.cfg", "rm -rf .venv");
    });
}
