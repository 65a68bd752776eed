//! One thing that is done with a key. It is written as the narrowest rule that allows it.

use std::fmt;
use std::str::FromStr;

use super::path::UrlPath;
use crate::HostName;

const HTTPS: u16 = 443;

/// One thing that is done with a key. In a rule, `H` is a pattern of hosts.
#[derive(Clone, Debug, PartialEq)]
pub struct Action<H = HostName> {
    /// Where.
    pub host: H,
    /// Its port.
    pub port: u16,
    /// For git, the repository's.
    pub path: UrlPath,
    /// What.
    pub operation: Operation,
}

/// What is done.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// A request with this method. To open a WebSocket counts as the method `WEBSOCKET`.
    Request(String),
    /// A GraphQL query.
    Query,
    /// A GraphQL mutation with this name.
    Mutation(String),
    /// A clone or a fetch.
    Fetch,
    /// The first step of a push, which names no ref yet.
    BeginPush,
    /// A push that creates or moves this ref.
    Push(String),
    /// A push that deletes this ref.
    Delete(String),
}

impl Operation {
    /// The key of a secret that holds the rules for it.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Request(_) | Self::Query | Self::Mutation(_) => "requests",
            Self::Fetch => "git.fetch",
            Self::BeginPush | Self::Push(_) => "git.push",
            Self::Delete(_) => "git.delete",
        }
    }
}

impl Action {
    /// The request that carries one of git's.
    pub(super) fn as_plain_request(&self) -> Option<Self> {
        let service = match self.operation {
            Operation::Request(_) | Operation::Query | Operation::Mutation(_) => return None,
            Operation::Fetch => "git-upload-pack",
            _ => "git-receive-pack",
        };
        let operation = Operation::Request("POST".into());
        Some(Self { path: self.path.join(service), operation, ..self.clone() })
    }

    /// The rule that would allow it.
    pub fn rule(&self) -> String {
        let port = Some(self.port).filter(|own| *own != HTTPS).map(|own| format!(":{own}"));
        let place = format!("{}{}{}", self.host, port.unwrap_or_default(), self.path);
        match &self.operation {
            Operation::Request(method) => format!("{method} {place}"),
            Operation::Query => format!("POST {place} query"),
            Operation::Mutation(name) => format!("POST {place} mutation {name}"),
            Operation::Fetch => place,
            Operation::BeginPush => format!("{place}:refs/heads/BRANCH"),
            Operation::Push(name) | Operation::Delete(name) => format!("{place}:{name}"),
        }
    }
}

/// As `stockade why` takes it: a rule of `requests`, or a word of `git` and then its rule.
impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.operation.key().strip_prefix("git.") {
            Some(word) => write!(formatter, "{word} {}", self.rule()),
            None => formatter.write_str(&self.rule()),
        }
    }
}

impl FromStr for Action {
    type Err = &'static str;

    /// A URL alone stands for a `GET`, and its query is passed over.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.split('?').next().unwrap_or_default().trim();
        match text.split_once(' ') {
            Some((word @ ("fetch" | "push" | "delete"), rest))
                if word != "delete" || rest.contains(":refs/") =>
            {
                Self::parse(&format!("git.{word}"), rest.trim())
            }
            Some(_) => Self::parse("requests", text),
            None => Self::parse("requests", &format!("GET {text}")),
        }
    }
}

impl<H: FromStr> Action<H> {
    /// One entry under this `key` of a secret.
    pub(super) fn parse(key: &str, text: &str) -> Result<Self, &'static str> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let is_method =
            |word: &str| word == "*" || word.bytes().all(|own| own.is_ascii_alphabetic());
        let is_post = |word: &str| word.eq_ignore_ascii_case("POST");
        let with_ref = |word: &'_ str| {
            word.split_once(":refs/")
                .map(|(place, name)| (place.to_owned(), format!("refs/{name}")))
        };
        let (place, operation) = match (key, &words[..]) {
            ("requests", [method, place]) if is_method(method) => {
                ((*place).into(), Operation::Request(method.to_ascii_uppercase()))
            }
            ("requests", [post, place, "query"]) if is_post(post) => {
                ((*place).into(), Operation::Query)
            }
            ("requests", [post, place, "mutation", name]) if is_post(post) => {
                ((*place).into(), Operation::Mutation((*name).into()))
            }
            ("requests", _) => {
                return Err(
                    "write METHOD HOST/PATH, such as \"GET api.example.com/v1/**\"; for GraphQL, add `query` or `mutation NAME` to a POST",
                );
            }
            ("git.fetch", [place]) if with_ref(place).is_none() => {
                ((*place).into(), Operation::Fetch)
            }
            ("git.fetch", _) => {
                return Err("write HOST/REPOSITORY with no ref, such as \"github.com/acme/*\"");
            }
            _ => {
                let expected = "write HOST/REPOSITORY:REF with a ref that starts with refs/, such as \"github.com/acme/app:refs/heads/agent/*\"";
                let (place, name) =
                    with_ref(text.trim()).filter(|_| words.len() == 1).ok_or(expected)?;
                (
                    place,
                    if key == "git.push" { Operation::Push(name) } else { Operation::Delete(name) },
                )
            }
        };
        let place =
            place.strip_prefix("git@").map(|own| own.replacen(':', "/", 1)).unwrap_or(place);
        let place: &str = place.strip_prefix("https://").unwrap_or(&place);
        let (authority, path) = place.split_at(place.find('/').unwrap_or(place.len()));
        let (host, port) = authority
            .split_once(':')
            .map_or((authority, Ok(HTTPS)), |(host, port)| (host, port.parse()));
        let (Ok(host), Ok(port)) = (host.parse(), port) else {
            return Err("its host must be a name with an optional :PORT, reached by https");
        };
        let path = UrlPath::parse(path).map_err(|why| why.0)?;
        let path = if key == "requests" { path } else { path.without_dot_git() };
        Ok(Self { host, port, path, operation })
    }
}
