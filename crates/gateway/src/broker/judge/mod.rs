//! Holds a request to the rules of the keys that it carries. What cannot be read in exactly one way is
//! refused.

pub(crate) mod graphql;
pub(crate) mod overrides;
mod smart_http;
mod upload;

use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderName, UPGRADE};
use hyper::{Method, Request};
use policy::{Action, HostName, Operation, Permissions, UrlPath};

use self::smart_http::Service;
pub(crate) use self::upload::Upload;
use super::key::Key;
use crate::refusals::{Cause, RefusedRequest};

/// The largest body that is read whole: a GraphQL request, or a form.
const MAX_BODY: usize = 8 << 20;

pub(super) struct Refused {
    pub(super) record: RefusedRequest,
    /// For a push, the answer that makes git print the reason.
    pub(super) report: Option<Vec<u8>>,
}

impl Refused {
    /// `place` names the header or parameter.
    pub(super) fn foreign(request: &Request<Upload>, place: &str) -> Self {
        Self::new(request, Cause::Foreign { place: place.into() })
    }

    fn new(request: &Request<Upload>, cause: Cause) -> Self {
        let request = format!("{} {:.300}", request.method(), request.uri().path());
        Self { record: RefusedRequest { request, cause }, report: None }
    }
}

/// Returns the path to send.
pub(super) async fn request(
    request: &mut Request<Upload>,
    (host, port): (&HostName, u16),
    keys: &[&Key],
) -> Result<String, Refused> {
    let limited: Vec<_> =
        keys.iter().filter_map(|key| Some((*key, key.terms.permissions.as_ref()?))).collect();
    let Some((first, _)) = limited.first() else { return Ok(request.uri().path().into()) };
    let unclear = |why| Cause::Unclear { secret: first.terms.name.clone(), why };
    let path = UrlPath::parse(request.uri().path())
        .map_err(|why| Refused::new(request, unclear(why.0)))?;
    let judge = Judge { host, port, path: &path, limited: &limited };
    let mut push = None;
    let cause = match judge.actions(request, &mut push).await {
        Ok(actions) => actions.iter().find_map(|action| judge.missing_rule(action)),
        Err(why) => Some(unclear(why)),
    };
    let Some(cause) = cause else { return Ok(path.as_str().into()) };
    let report = push.and_then(|(repository, push)| {
        push.refusal(|command| {
            match judge.missing_rule(&judge.action(&repository, smart_http::operation(command))) {
                Some(own) => format!("stockade: {own}"),
                None if matches!(cause, Cause::NoRule { .. }) => {
                    "stockade: another ref of this push is refused".into()
                }
                None => format!("stockade: {cause}"),
            }
        })
    });
    Err(Refused { report, ..Refused::new(request, cause) })
}

struct Judge<'a> {
    host: &'a HostName,
    port: u16,
    path: &'a UrlPath,
    limited: &'a [(&'a Key, &'a Permissions)],
}

impl Judge<'_> {
    /// All that the request does. If it is a push, that is left in `push`, with its repository.
    async fn actions(
        &self,
        request: &mut Request<Upload>,
        push: &mut Option<(UrlPath, git::push::Push)>,
    ) -> Result<Vec<Action>, &'static str> {
        overrides::check_head(request.headers(), request.uri().query().unwrap_or_default())?;
        let method = match header(request, UPGRADE)?.as_deref() {
            None => request.method().as_str(),
            Some("websocket") if request.method() == Method::GET => "WEBSOCKET",
            Some(_) => return Err("it upgrades to a protocol that cannot be judged"),
        };
        if let Some((repository, service)) =
            smart_http::service(method, self.path, request.uri().query())?
        {
            let begin = self.action(&repository, Operation::BeginPush);
            let commands = match service {
                Service::Fetch => return Ok(vec![self.action(&repository, Operation::Fetch)]),
                Service::BeginPush => return Ok(vec![begin]),
                Service::Push => {
                    &push.insert((repository.clone(), smart_http::read_push(request).await?)).1
                }
            };
            if commands.has_options() {
                return Err("it has push options, with which some forges merge; push without -o");
            }
            let actions = commands
                .commands
                .iter()
                .map(|own| self.action(&repository, smart_http::operation(own)));
            return Ok(actions.chain([begin]).collect());
        }

        if self.limited.iter().any(|(_, own)| own.has_git())
            && smart_http::is_other_fetch(self.path)
        {
            return Err("it is not a fetch as git sends one by default");
        }

        let plain = self.action(self.path, Operation::Request(method.into()));
        let is_allowed = self.missing_rule(&plain).is_none();
        let kind = header(request, CONTENT_TYPE)?.unwrap_or_default();
        let has_graphql =
            self.limited.iter().any(|(_, own)| own.has_graphql_at(self.host, self.port, self.path));
        if method == "POST" && !is_allowed && has_graphql {
            if request.uri().query().is_some() || kind.split(';').next() != Some("application/json")
            {
                return Err("a GraphQL request must be application/json, with no query in its URL");
            }
            let operations = self.inspect_body(request, graphql::operations).await?;
            return Ok(operations.into_iter().map(|own| self.action(self.path, own)).collect());
        }
        // A rule for every method leaves nothing to override.
        let any_method = self.action(self.path, Operation::Request("*".into()));
        if method == "POST"
            && is_allowed
            && overrides::is_form(&kind)
            && self.missing_rule(&any_method).is_some()
        {
            self.inspect_body(request, overrides::check_form).await?;
        }
        Ok(vec![plain])
    }

    async fn inspect_body<T>(
        &self,
        request: &mut Request<Upload>,
        inspect: fn(&[u8]) -> Result<T, &'static str>,
    ) -> Result<T, &'static str> {
        if header(request, CONTENT_ENCODING)?.is_some_and(|own| own != "identity") {
            return Err("its body must be read before it is sent on, and is compressed");
        }
        if !overrides::has_plain_charset(&header(request, CONTENT_TYPE)?.unwrap_or_default()) {
            return Err("its body must be read before it is sent on, and is not UTF-8");
        }
        let mut body = Vec::new();
        while request.body_mut().read(&mut body, MAX_BODY).await? {}
        let found = inspect(&body);
        request.body_mut().put_back(body);
        found
    }

    fn action(&self, path: &UrlPath, operation: Operation) -> Action {
        Action { host: self.host.clone(), port: self.port, path: path.clone(), operation }
    }

    fn missing_rule(&self, action: &Action) -> Option<Cause> {
        let (key, _) = self.limited.iter().find(|(_, own)| own.allowing(action).is_none())?;
        Some(Cause::NoRule {
            secret: key.terms.name.clone(),
            key: action.operation.key(),
            rule: action.rule(),
        })
    }
}

/// In lower case. With two, a server could read the other one.
fn header(request: &Request<Upload>, name: HeaderName) -> Result<Option<String>, &'static str> {
    match request.headers().get_all(name).iter().collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [only] => Ok(Some(String::from_utf8_lossy(only.as_bytes()).to_ascii_lowercase())),
        _ => Err("it has a header twice that says how to read it"),
    }
}
