//! `stockade why`. Outside, a flag is named only after a second plan has shown that it works.

mod destination;
mod inside;
mod request;

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use plan::{Access, Caller, Kernel, Plan, Reason};
use policy::{
    Action, Class, Environment, Flags, NetMode, Policy, Selection, Share, Stored, VariableRule,
};
use serde_json::json;
use supervisor::{ResolvedPath, Session, inner};

use self::destination::Destination;
use crate::output::{self, printable, quoted, table};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// What to ask about; ./NAME is always a path, NAME:PORT a host, and 'METHOD HOST/PATH' a request
    #[arg(value_name = "PATH|VARIABLE|HOST[:PORT]", value_hint = ValueHint::AnyPath)]
    subject: OsString,
    /// The command, which chooses the profile and brings its own installation
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

enum Subject {
    Path(PathBuf),
    Variable(OsString),
    Host(Destination),
}

struct Answer {
    word: String,
    rule: String,
    /// What a flag must name: for a path, where its links lead.
    target: OsString,
    /// The flag to try, or why there is none.
    remedy: Result<Flag, &'static str>,
}

#[derive(Clone, Copy)]
enum Flag {
    Read,
    Write,
    Hide,
    Socket,
    Share(Share),
    Env,
    Secret,
    Unset,
    SshAgent,
    NoNetwork,
    AllowHost,
    DenyHost,
    HostPort,
}

/// What would give another answer.
struct Change {
    text: String,
    flag: Option<String>,
    /// The answer with that flag, if it has been tried.
    then: Option<String>,
}

impl Change {
    fn none(why: impl Into<String>) -> Self {
        Self { text: why.into(), flag: None, then: None }
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    // With a flag or a command, the question is about a new launch.
    let is_inside =
        inner::is_inside() && arguments.command.is_empty() && arguments.flags == Flags::default();
    let is_file = Path::new(&arguments.subject).symlink_metadata().is_ok();
    let action =
        arguments.subject.to_str().filter(|_| !is_file).map_or(Ok(None), request::parse)?;
    // A request is first of all a connection to its host.
    let word = action
        .as_ref()
        .map_or(arguments.subject.clone(), |own| format!("{}:{}", own.host, own.port).into());
    let session =
        (!is_inside).then(|| Session::new(&arguments.flags, &arguments.command)).transpose()?;
    let (subject, (answer, change)) = match &session {
        Some(session) => {
            session.request().notices.iter().for_each(|line| output::say(line));
            let subject = Subject::new(&word, &session.selection)?;
            let verdict = judge_launch(&subject, session, &arguments.flags)?;
            (subject, verdict)
        }
        None => {
            let selection = Selection::new(&Policy::default(), env::vars_os())?;
            let subject = Subject::new(&word, &selection)?;
            let verdict = inside::judge(&subject, &selection)?;
            (subject, verdict)
        }
    };
    // A key may also close a port that the network's rules allow.
    let asked = action.clone().or_else(|| match &subject {
        Subject::Host(destination) => destination.to_string().parse().ok(),
        _ => None,
    });
    let verdict = asked
        .filter(|_| answer.word == "allowed")
        .map(|own| request::verdict(&own, session.as_ref().map(|own| &own.selection)))
        .transpose()?
        .filter(|own| action.is_some() || own.is_closed);
    let (answer, change) = verdict.map_or((answer, change), |own| request::answer(own, is_inside));
    print(arguments, (&subject, action.as_ref()), answer, change)
}

/// The answer for a launch with these `flags`, and what another flag would make of it.
fn judge_launch(
    subject: &Subject,
    session: &Session<'_>,
    flags: &Flags,
) -> Result<(Answer, Change)> {
    let kernel = launcher::probe_kernel()?;
    let answer = subject.judge(session, &kernel)?;
    let change = answer.remedy.map_or_else(Change::none, |flag| {
        let mut flags = flags.clone();
        let typed = flag.add_to(&mut flags, &answer.target);
        match session.with_flags(&flags).and_then(|new| subject.judge(&new, &kernel)) {
            Ok(Answer { word, .. }) if word != answer.word => Change {
                text: format!("{typed} (then: {word})"),
                flag: Some(typed),
                then: Some(word),
            },
            Ok(_) => Change::none(format!("none: that rule wins over {typed}")),
            Err(refusal) => Change::none(format!("none: {refusal:#}")),
        }
    });
    Ok((answer, change))
}

fn print(
    arguments: &Arguments,
    (subject, action): (&Subject, Option<&Action>),
    answer: Answer,
    change: Change,
) -> Result<()> {
    let Change { text: change, flag, then } = change;
    if arguments.json {
        let (kind, name) = match subject {
            Subject::Path(path) => ("path", path.display().to_string()),
            Subject::Variable(name) => ("variable", name.display().to_string()),
            Subject::Host(destination) => ("host", destination.to_string()),
        };
        let (kind, name) = action.map_or((kind, name), |own| ("request", own.to_string()));
        let path = matches!(subject, Subject::Path(_)).then(|| answer.target.to_string_lossy());
        let document = json!({ "version": 1, "kind": kind, "subject": name, "path": path, "verdict": answer.word,
            "rule": answer.rule, "change": change, "flag": flag, "then": then });
        return output::print(format!("{document:#}\n"));
    }
    let (name, leads_to) = match subject {
        Subject::Path(path) => (quoted(path), Some(&answer.target).filter(|to| path != *to)),
        Subject::Variable(name) => (quoted(name), None),
        Subject::Host(destination) => {
            (action.map_or(destination.to_string(), Action::to_string), None)
        }
    };
    let is_guess = matches!(subject, Subject::Host(_))
        && action.is_none()
        && !arguments.subject.as_bytes().contains(&b':');
    let note = is_guess
        .then(|| format!("taken for a host; ./{} is the path", arguments.subject.display()));
    let may_be_file = matches!(subject, Subject::Variable(_)) && name.contains(char::is_lowercase);
    let note = note.or(may_be_file.then(|| format!("taken for a variable; ./{name} is the path")));
    let in_file = match answer.remedy {
        Ok(Flag::Secret) if env::var_os(&answer.target).is_none() => {
            Some(format!("if it is in a .env file, --reveal {name} shows it there"))
        }
        _ => (answer.rule.starts_with(Reason::WorkspaceSecret.in_words()))
            .then(|| "--reveal KEY shows one value, and keeps the others withheld".into()),
    };
    let note = note.or(in_file);
    let rows = leads_to.map(|path| ["path".into(), quoted(path)]).into_iter();
    let rows = rows.chain([["rule".into(), answer.rule], ["change".into(), change]]);
    let rows = rows.chain(note.map(|note| ["note".into(), note]));
    output::print(format!("{}: {}\n{}", printable(&name), answer.word, table(rows)))
}

impl Subject {
    fn new(word: &OsStr, selection: &Selection) -> Result<Self> {
        ensure!(!word.is_empty(), "name a path, a variable or a host");
        let path = Path::new(word);
        let name = word.as_bytes().split(|byte| *byte == b'=').next().unwrap_or_default();
        let is_name = name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        if selection.offers(word) || is_name && path.symlink_metadata().is_err() {
            ensure!(name == word.as_bytes(), "give the variable's name without a value");
            return Ok(Self::Variable(word.into()));
        }
        if let Some(destination) = Destination::new(word.to_str().unwrap_or_default())? {
            return Ok(Self::Host(destination));
        }
        let path = match path.strip_prefix("~") {
            Ok(rest) => Caller::current()
                .home
                .context("HOME is not set; write the path in full")?
                .join(rest),
            Err(_) => path::absolute(path).context("cannot find the current directory")?,
        };
        Ok(Self::Path(path))
    }

    fn judge(&self, session: &Session<'_>, kernel: &Kernel) -> Result<Answer> {
        let plan = Plan::for_kernel(&session.request(), kernel)?;
        match self {
            Self::Path(path) => Ok(judge_path(&plan, path)),
            Self::Variable(name) => judge_variable(&plan, &session.selection, name),
            Self::Host(destination) => Ok(destination.judge(&plan.net)),
        }
    }
}

fn judge_path(plan: &Plan, path: &Path) -> Answer {
    let ResolvedPath { path, grant } = ResolvedPath::of(plan, path);
    let (word, rule) = supervisor::verdict(&plan.view, &path);
    let kind = path.metadata().map(|meta| meta.file_type());
    let shared = [
        ("/tmp", Share::Tmp),
        ("/var/tmp", Share::Tmp),
        ("/dev/shm", Share::Shm),
        ("/dev/pts", Share::Pts),
        ("/dev/ptmx", Share::Pts),
    ];
    let share =
        shared.into_iter().find(|(own, _)| !plan.layers.namespaces && path == Path::new(own));
    if let (Some((_, share)), Access::Empty) = (share, &grant.access) {
        return Answer {
            word: "absent".into(),
            rule: "without namespaces there is no private one".into(),
            target: path.into(),
            remedy: Ok(Flag::Share(share)),
        };
    }
    let remedy = match (&grant.access, grant.reason) {
        (Access::Hidden, Reason::Flag) => Err("drop the --hide, which wins over every grant"),
        (Access::Hidden, Reason::Profile) => Err("take it out of the profile's `hide`"),
        (Access::Read, Reason::Flag) if grant.path == path => Err("use --write in place of --read"),
        _ if kind.is_err() => Err("none while it does not exist; ask about its folder"),
        (Access::Socket | Access::Device, _) => Ok(Flag::Hide),
        _ if kind.as_ref().is_ok_and(FileTypeExt::is_socket) => Ok(Flag::Socket),
        _ if kind.as_ref().is_ok_and(FileTypeExt::is_char_device) => Ok(Flag::Write),
        (Access::Read, _) => Ok(Flag::Write),
        _ => Ok(Flag::Read),
    };
    Answer { word: word.into(), rule, target: path.into(), remedy }
}

fn judge_variable(plan: &Plan, selection: &Selection, name: &OsStr) -> Result<Answer> {
    let variable = selection.verdict(name);
    let environment = Environment::new(selection, &Stored::new(), &plan.variables)?;
    let is_own = environment.iter().find(|(own, _)| *own == name).is_some_and(|(_, value)| {
        let mut planned = plan.variables.iter().filter(|(own, _)| own == name);
        name == "STOCKADE" || planned.any(|(_, own)| own.as_bytes() == value.expose())
    });
    let rule = match (is_own, selection.offers(name)) {
        (true, _) => "stockade sets it".into(),
        (false, true) => variable.reason.into(),
        (false, false) => format!("{} (it is not set now)", variable.reason),
    };
    let passed = is_own || variable.passed;
    let remedy = match variable.class {
        _ if passed => Ok(Flag::Unset),
        Class::Never => Err("none: no flag passes it"),
        _ if variable.rule == VariableRule::Unset => Err("drop the `unset`, which always wins"),
        Class::Secret => Ok(Flag::Secret),
        Class::Handle if name == "SSH_AUTH_SOCK" => Ok(Flag::SshAgent),
        Class::Handle | Class::Ordinary => Ok(Flag::Env),
    };
    Ok(Answer {
        word: if passed { "passed" } else { "withheld" }.into(),
        rule,
        target: name.into(),
        remedy,
    })
}

impl Flag {
    /// Returns it as it would be typed.
    fn add_to(self, flags: &mut Flags, target: &OsStr) -> String {
        fn add<T: From<OsString>>(flag: &str, list: &mut Vec<T>, target: &OsStr) -> String {
            list.push(target.to_owned().into());
            format!("{flag} {}", quoted(target))
        }
        fn parse<T: FromStr>(flag: &str, list: &mut Vec<T>, target: &OsStr) -> String {
            list.extend(target.to_str().and_then(|text| text.parse().ok()));
            format!("{flag} {}", target.display())
        }
        match self {
            Self::Read => add("--read", &mut flags.read, target),
            Self::Write => add("--write", &mut flags.write, target),
            Self::Hide => add("--hide", &mut flags.hide, target),
            Self::Socket => add("--socket", &mut flags.socket, target),
            Self::Env => add("--env", &mut flags.env, target),
            Self::Secret => add("--secret", &mut flags.secret, target),
            Self::Unset => add("--unset", &mut flags.unset, target),
            Self::AllowHost => {
                let was_closed = flags.net.take_if(|own| *own == NetMode::None).is_some();
                let flag = if was_closed { "--net allow --allow-host" } else { "--allow-host" };
                parse(flag, &mut flags.allow_host, target)
            }
            Self::DenyHost => parse("--deny-host", &mut flags.deny_host, target),
            Self::HostPort => parse("--host-port", &mut flags.host_port, target),
            Self::Share(share) => {
                flags.share.push(share);
                format!("--share {}", json!(share).as_str().unwrap_or_default())
            }
            Self::NoNetwork => {
                flags.net = Some(NetMode::None);
                "--net none".into()
            }
            Self::SshAgent => {
                flags.ssh_agent = true;
                "--ssh-agent".into()
            }
        }
    }
}
