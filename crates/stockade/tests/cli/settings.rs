//! The user's settings arrive, one way, and their credentials do not.

use crate::fixture::{CANARY, HOME, case};

const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n";

/// Each file names `mirror.test`, and has a credential wherever it says `@@`.
#[rustfmt::skip]
const FILES: &[(&str, &str)] = &[
    (".npmrc", "registry=https://mirror.test/\n//npm.test/:_authToken=@@\n_auth = @@\n"),
    (".npmrc", "@a:registry=https://mirror.test/\r\n//npm.test/:_password=\"@@\"\r\n;_authToken=@@"),
    (".npmrc", "registry=https://A1@@@mirror.test/\nproxy=http://me:@@@proxy.test:3128\n"),
    (".yarnrc", "registry \"https://mirror.test\"\n\"//npm.test/:_authToken\" \"@@\"\n"),
    (".yarnrc.yml", "npmRegistryServer: https://mirror.test\nnpmAuthToken: @@\nnpmAuthIdent: me:@@\n"),
    (".yarnrc.yml", "npmRegistryServer: https://mirror.test\nnpmScopes: { a: { npmAuthToken: @@ } }\n"),
    (".config/pip/pip.conf", "[global]\nextra-index-url =\n  https://me:@@@mirror.test/simple\n"),
    (".pip/pip.conf", "[global]\nindex-url=https://A1@@@mirror.test\nproxy = me:@@@proxy.test:80\n"),
    (".config/uv/uv.toml", "[[index]]\nurl = 'https://me:@@@mirror.test/simple'\n"),
    (".condarc", "channels:\n  - https://mirror.test/main\n  - https://conda.test/t/@@/private\n"),
    (".gemrc", ":sources:\n- https://me:@@@mirror.test/\n"),
    (".config/go/env", "GOPROXY=https://me:@@@mirror.test,direct\n"),
    (".config/mise/config.toml", "[env]\nINDEX = 'mirror.test'\nGITHUB_TOKEN = '@@'\n"),
    (".cargo/config.toml", "[registries.a]\nindex = 'sparse+https://mirror.test/'\ntoken = '@@'\n"),
    (".cargo/config", "[registries]\na = { index = 'sparse+https://mirror.test/', token = '@@' }\n"),
    (".gradle/gradle.properties", "repo=https://mirror.test\nrepoPassword=@@\nsigning.password:@@\n"),
    (".m2/settings.xml", "<url>https://mirror.test</url>\n<password>\n@@\n</password>\n"),
    (".m2/settings.xml", "<url>https://mirror.test</url>\n<sonar.token>@@</sonar.token>\n"),
    (".gitconfig", "[url \"https://me:@@@mirror.test/\"]\n\tinsteadOf = a:\n[github]\n\ttoken = @@\n"),
    (".gitconfig", "[sendemail]\n\tsmtpServer = mirror.test\n\tsmtpPass = @@\n[github] token = @@\n"),
    (".gitconfig", "[credential \"https://mirror.test\"]\n\thelper = \"!f() { echo password=@@; }; f\"\n"),
];

#[test]
fn mirrors_carry_over_and_their_tokens_do_not() {
    case(|rig| {
        let mut wrong = Vec::new();
        for host in rig.hosts() {
            for (name, text) in FILES {
                rig.write(&format!("~/{name}"), text.replace("@@", CANARY));
                let seen = rig.run(host, &format!("cat ~/{name} {HOME}/{name}")).stdout();
                if seen.contains(CANARY) || !seen.contains("mirror.test") {
                    wrong.push(format!("{host} {name}: {seen}"));
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    });
}

#[test]
fn settings_that_a_variable_moves_carry_over() {
    case(|rig| {
        let text = format!("index = 'mirror.test'\ntoken = '{CANARY}'\n");
        rig.env("NPM_CONFIG_USERCONFIG", "/srv/npmrc").write("/srv/npmrc", &text);
        rig.run("", "cat ${NPM_CONFIG_USERCONFIG:-~/.npmrc}").shows("mirror.test").lacks(CANARY);
        for (name, value, file) in [
            ("CARGO_HOME", "/srv/cargo", "/config.toml"),
            ("XDG_CONFIG_HOME", "/home/user/settings", "/pip/pip.conf"),
            ("UV_CONFIG_FILE", "/home/user/work/uv.toml", ""),
            ("PIP_CONFIG_FILE", "/srv/pip.conf", ""),
        ] {
            rig.env(name, value).write(&format!("{value}{file}"), &text);
            for host in rig.hosts() {
                rig.run(host, &format!("cat ${name}{file}")).shows("mirror.test").lacks(CANARY);
            }
        }
    });
}

#[test]
fn certificates_carry_over_and_the_keys_beside_them_do_not() {
    case(|rig| {
        let key = format!("-----BEGIN PRIVATE KEY-----\n{CANARY}\n-----END PRIVATE KEY-----\n");
        for name in ["node.pem", "npm.pem", "git.pem", "cargo.pem", "folder/ca.pem"] {
            rig.write(&format!("~/pki/{name}"), CERTIFICATE);
        }
        rig.write("~/pki/folder/ca.key", &key);
        rig.write("~/pki/both.pem", format!("{CERTIFICATE}{key}"));
        rig.env("NODE_EXTRA_CA_CERTS", "/home/user/pki/node.pem");
        rig.env("SSL_CERT_DIR", "/home/user/pki/folder");
        rig.env("SSL_CERT_FILE", "/home/user/pki/both.pem");
        rig.env("HTTPS_PROXY", "http://proxy.test:3128");
        rig.write("~/.npmrc", "cafile=/home/user/pki/npm.pem\n");
        rig.write("~/.cargo/config.toml", "http.cainfo = '/home/user/pki/cargo.pem'\n");
        rig.sh("git config --global http.sslCAInfo '~/pki/git.pem'").succeeds();
        rig.run("", "ls $SSL_CERT_DIR").prints("ca.pem");
        for host in rig.hosts() {
            for file in [
                "$NODE_EXTRA_CA_CERTS",
                "$SSL_CERT_DIR/ca.pem",
                "/home/user/pki/npm.pem",
                "/home/user/pki/cargo.pem",
                "$(git config --path http.sslCAInfo)",
                "$SSL_CERT_FILE",
            ] {
                rig.run(host, &format!("cat {file}")).succeeds().shows("MIIB").lacks(CANARY);
            }
            rig.withholds(host, "cat /home/user/pki/folder/ca.key /home/user/pki/both.pem");
            rig.run(host, "echo $HTTPS_PROXY").prints("http://proxy.test:3128");
        }
    });
}

#[test]
fn git_has_the_users_identity_includes_and_ignores() {
    case(|rig| {
        rig.write(
            "~/dotfiles/gitconfig",
            "[include]\npath = ~/.gitconfig.local\n[includeIf \"gitdir:~/project/\"]\n\
            path = .config/work\n[core]\nexcludesFile = ~/.ignored\n[commit]\ngpgSign = true\n",
        );
        rig.write("~/.gitconfig.local", format!("[user]\nname = Ada\n[github]\ntoken = {CANARY}"));
        rig.write("~/.config/work", "[user]\nemail = ada@work.test\n");
        rig.write("~/.ignored", "*.swp\n");
        rig.plant("~/dotfiles/secrets.sh");
        rig.sh("ln -sf dotfiles/gitconfig ~/.gitconfig").succeeds();
        for host in rig.hosts() {
            let commit = "git commit -q --allow-empty -m Try && git log -1 --format='%an %ae'";
            rig.run(host, commit).prints("Ada ada@work.test");
            rig.run(host, "git check-ignore a.swp").prints("a.swp");
            rig.withholds(host, "git config --list");
            rig.withholds(host, "cat /home/user/dotfiles/*");
        }
    });
}

#[test]
fn import_is_one_way_and_a_changed_file_arrives() {
    case(|rig| {
        rig.config("[profiles.default]\nimport = ['~/.tool/rc', '~/.tool/rules', '~/.absent']");
        rig.write("~/.tool/rules/style.md", "Be brief\n");
        rig.plant("~/.tool/login");
        for (round, host) in rig.hosts().into_iter().enumerate() {
            let text = format!("round = {round}\napi_key = {CANARY}\n");
            rig.write("~/.tool/rc", &text);
            rig.run(host, "cat ~/.tool/rc").shows(&format!("round = {round}")).lacks(CANARY);
            rig.run(host, "echo inner > ~/.tool/new && mv ~/.tool/new ~/.tool/rc").succeeds();
            rig.run(host, "cat ~/.tool/rc ~/.tool/rules/style.md").prints("inner\nBe brief");
            assert_eq!(rig.read("~/.tool/rc"), text);
            rig.protects(host, "~/.tool/rules/new.md", "echo >> ~/.tool/rules/new.md");
            rig.withholds(host, "cat ~/.tool/login");
        }
    });
}

#[test]
fn a_profiles_args_go_to_its_own_command_only() {
    case(|rig| {
        rig.config("[profiles.a]\ncommands = ['echo']\nargs = ['a  b']\nabout = 'Says more'");
        rig.sh("stockade run -- echo last").prints("a  b last");
        rig.sh("stockade run -p a -- printf %s last").prints("last");
        rig.sh("stockade explain -- echo").shows("Says more");
    });
}
