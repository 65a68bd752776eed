//! Clients with a trust store, a protocol or a proxy setting of their own.

use super::broker::{BEARER, FLAGS, assert_arrived, brokering};
use super::{CURL, arrivals, online};
use crate::fixture::{CANARY, case};

#[test]
fn the_broker_speaks_every_version_of_http_to_a_host_that_speaks_one() {
    brokering(|rig| {
        for (option, version) in
            [("--http1.0 -H Host:", "1"), ("--http1.1", "1.1"), ("--http2 -Z", "2")]
        {
            let script = format!(
                "{CURL} {option} {BEARER} -w ' %{{http_version}}\\n' 'https://ok.test/?[1-3]' -o /dev/null"
            );
            rig.run(FLAGS, &script).prints(format!(" {version}\n").repeat(3).trim_end());
            assert_eq!(arrivals().matches(CANARY).count(), 3);
        }
    });
}

#[test]
fn a_host_that_speaks_only_http2_streams_both_ways_and_sends_trailers() {
    brokering(|rig| {
        if !rig.has("node") {
            return;
        }
        rig.config("[secrets]\nAPI_TOKEN = { env = 'REAL_TOKEN', hosts = ['ok.test:7443'] }");
        rig.write("/srv/server.js", "const read = name => require('fs').readFileSync('/srv/site.' + name);
            require('http2').createSecureServer({ key: read('key'), cert: read('pem') }).on('stream', (call, head) => {
                call.respond({}, { waitForTrailers: true });
                call.on('wantTrailers', () => call.sendTrailers({ 'grpc-status': '0', key: head.authorization }));
                call.pipe(call);
                console.log(head.authorization);
            }).listen(7443, () => console.log('ready'));");
        // `c` is how the key starts too, and must not be held back for that.
        rig.write("client.js", "const session = require('http2').connect('https://ok.test:7443');
            const call = session.request({ ':method': 'POST', te: 'trailers', authorization: process.env.API_TOKEN });
            call.write('abc');
            let text = '';
            call.on('data', data => (text += data) == 'abc' && call.end('def'));
            call.on('trailers', own => console.log(text, own['grpc-status'], own.key)).on('end', () => session.close());");
        let mut server = rig.spawn("exec node /srv/server.js");
        server.expect("ready");
        rig.sh("node client.js").prints(&format!("abcdef 0 {CANARY}"));
        server.expect(CANARY);
        rig.run("--secret API_TOKEN --allow-host ok.test:7443", "node client.js")
            .succeeds()
            .shows(" 0 stockade-")
            .lacks(CANARY);
        server.expect(CANARY);
    });
}

#[test]
fn java_trusts_the_broker_and_what_it_trusted_before() {
    brokering(|rig| {
        if !rig.has("javac") {
            return;
        }
        rig.write("Get.java", r#"class Get { public static void main(String[] urls) throws Exception { for (var url : urls) {
            var request = new java.net.URL(url).openConnection();
            request.setRequestProperty("Authorization", System.getenv("API_TOKEN"));
            request.getInputStream().transferTo(System.out); } } }"#);
        let script = "javac Get.java && keytool -importcert -noprompt -file /srv/stranger.pem -storetype JKS \
            -keystore ~/own.jks -storepass its-own";
        rig.sh(script).succeeds();
        rig.run(FLAGS, "java Get https://ok.test").prints("hello");
        assert_arrived(CANARY);
        let both = "java Get https://ok.test https://other.test:9443";
        rig.env("JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=/home/user/own.jks");
        rig.run(FLAGS, both).prints("hellohello");
    });
}

#[test]
fn npm_trusts_the_broker_beside_its_own_cafile_and_its_proxy_is_not_used() {
    brokering(|rig| {
        if !rig.has("npm") {
            return;
        }
        rig.sh("cp /srv/stranger.pem ~/company.pem; echo {} > /srv/ping; mkdir /srv/-; mv /srv/ping /srv/-").succeeds();
        let settings = "cafile=/home/user/company.pem\r\nhttps-proxy=http://127.0.0.1:3128\r\n//ok.test/:_authToken=${API_TOKEN}\r\n";
        rig.write("~/.npmrc", settings);
        let ping = |host: &str| {
            format!("npm ping --fetch-retries 0 --no-update-notifier --registry https://{host}")
        };
        let script = [ping("ok.test"), ping("other.test:9443")].join(" && ");
        rig.run(FLAGS, &script).succeeds().says(&[".npmrc names a proxy", "HTTPS_PROXY"]);
        assert_arrived(CANARY);
    });
}

#[test]
fn a_proxy_in_gits_config_is_used_only_where_it_can_be_reached() {
    online(|rig| {
        rig.sh("git clone -q --bare . /srv/r.git; git -C /srv/r.git update-server-info").succeeds();
        let script = "git ls-remote https://ok.test/r.git";
        for key in ["--global http.proxy", "--local http.https://ok.test.proxy"] {
            rig.sh(&format!("git config {key} localhost:3128")).succeeds();
            rig.run("--allow-host ok.test", script)
                .succeeds()
                .says(&["git's config names a proxy"]);
            assert!(!arrivals().contains("proxy"));
            rig.run("--net allow --host-port 3128", script).succeeds().is_quiet();
            assert_arrived("proxy");
        }
        rig.env("HTTPS_PROXY", "http://127.0.0.1:3128");
        for (list, is_used) in
            [("x.test, *.ok.test", false), ("a.ok.test:443", false), ("a.ok.test:80", true)]
        {
            rig.env("NO_PROXY", list)
                .run("--allow-host a.ok.test", &format!("{CURL} https://a.ok.test"))
                .is_quiet();
            assert_eq!(arrivals().contains("proxy"), is_used, "{list}");
        }
    });
}

#[test]
fn names_resolve_over_tcp_and_to_addresses_that_look_public() {
    online(|rig| {
        let script = "RES_OPTIONS=use-vc python3 -c 'import ipaddress, socket
print(ipaddress.ip_address(socket.gethostbyname(\"far.test\")).is_global)'";
        rig.run("--allow-host far.test", script).prints("True");
        rig.run("--allow-host ok.test", script).fails().shows("--allow-host far.test");
    });
}

#[test]
fn a_list_stands_for_its_hosts() {
    online(|rig| {
        let reaches = |flags: &str, host: &str| {
            rig.run(flags, &format!("curl -s -m 10 https://{host}")).status.success()
        };
        assert!(
            reaches("--allow-host @github", "api.github.com")
                && !reaches("--allow-host @github", "ok.test")
        );
        assert!(
            reaches("--allow-host @public", "ok.test")
                && !reaches("--allow-host @public", "private.ok.test")
        );
        assert!(!reaches("--allow-host @public --deny-host @github", "github.com"));
        rig.run("--allow-host @registries", "getent hosts pypi.org registry.npmjs.org").succeeds();
        let sandbox = rig.start("--net allow");
        rig.sh(&format!("stockade allow {} --allow-host @github", sandbox.name)).succeeds();
        sandbox.exec("", "curl -s -m 10 https://github.com").succeeds();
    });
}

#[test]
fn a_base_url_on_loopback_names_the_flag_that_reaches_it() {
    case(|rig| {
        rig.env("ANTHROPIC_BASE_URL", "http://127.0.0.1:4000/v1");
        for mode in ["allow", "none"] {
            rig.run(&format!("-p claude --net {mode}"), "true")
                .says(&["ANTHROPIC_BASE_URL", "--host-port 4000"]);
            rig.run(&format!("-p claude --net {mode} --host-port 4000"), "true").is_quiet();
        }
    });
}
