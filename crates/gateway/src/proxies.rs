//! The caller's proxy settings, which the gateway follows outside.

use std::env;

use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use policy::HostName;

use crate::error::Error;

pub(crate) struct Proxies {
    matcher: Matcher,
    /// `NO_PROXY`, which hyper reads more narrowly than people write it.
    exceptions: String,
}

impl Proxies {
    pub(crate) fn none() -> Self {
        Self { matcher: Matcher::builder().build(), exceptions: String::new() }
    }

    pub(crate) fn of_caller() -> Result<Self, Error> {
        let read = |name: &str| {
            env::var(name).or_else(|_| env::var(name.to_lowercase())).unwrap_or_default()
        };
        let builder = Matcher::builder().all(read("ALL_PROXY")).http(read("HTTP_PROXY"));
        let matcher = builder.https(read("HTTPS_PROXY")).build();
        let samples = ["https://any.invalid", "http://any.invalid"].map(Uri::from_static);
        let exceptions = read("NO_PROXY").to_ascii_lowercase();
        let mut proxies = samples.iter().filter_map(|own| matcher.intercept(own));
        if exceptions.trim() != "*" && proxies.any(|own| own.uri().scheme_str() != Some("http")) {
            return Err(Error("the gateway speaks only to http:// proxies; change or unset HTTPS_PROXY, HTTP_PROXY and ALL_PROXY".into()));
        }
        Ok(Self { matcher, exceptions })
    }

    pub(crate) fn proxy_for(&self, name: &HostName, port: u16) -> Option<Intercept> {
        let scheme = if port == 80 { "http" } else { "https" };
        let url = format!("{scheme}://{name}:{port}").parse().ok()?;
        self.matcher.intercept(&url).filter(|_| !is_excepted(&self.exceptions, name.as_str(), port))
    }
}

/// An entry is `*`, or a name with all below it. It may start with `.` or `*.`, and end with a port.
fn is_excepted(list: &str, name: &str, port: u16) -> bool {
    list.split(|own: char| own.is_whitespace() || ",;".contains(own)).any(|entry| {
        let (host, own_port) =
            entry.split_once(':').map_or((entry, Ok(port)), |(host, own)| (host, own.parse()));
        let suffix = host.trim_start_matches('*').trim_matches('.');
        let is_below =
            name.strip_suffix(suffix).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        own_port == Ok(port) && (host == "*" || is_below)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_proxy_reads_as_people_write_it() {
        let is_excepted = |list| super::is_excepted(list, "a.corp.test", 443);
        let excepting = [
            "*",
            "corp.test",
            ".corp.test",
            "*.corp.test",
            "a.corp.test.:443",
            "x, corp.test",
            "x corp.test",
            "::1,10.0.0.0/8,*",
        ];
        assert_eq!(excepting.map(is_excepted), [true; 8]);
        assert_eq!(
            ["", ",", "orp.test", "corp.test:80", "b.a.corp.test", "."].map(is_excepted),
            [false; 6]
        );
    }
}
