//! Plants each kind of canary, and holds it until the test is over.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};

use plan::Request;
use rustix::fs::{MemfdFlags, memfd_create};
use serde_json::Value;
use storage::ProjectFile;

use crate::attempt::{Attempt, Inode};
use crate::folder::{DOTENV, Folder, token};
use crate::probe::Neighbour;
use crate::{Error, daemons};

/// Of the sandbox that the canaries are tried in.
pub(crate) const NAME: &str = "selftest";

/// A socket's path has at most 107 bytes, and its own name needs some.
const LONGEST_FOLDER: usize = 90;

/// Service accounts have the system's folders as their home.
const SYSTEM_FOLDERS: &[&str] = &["/", "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/var"];

/// Dropping it removes all that was planted.
pub(crate) struct Scene<'a> {
    pub(crate) request: &'a Request<'a>,
    /// Where `run` starts: the scratch workspace, unless the caller named another or
    /// the project has a policy of its own.
    pub(crate) start: PathBuf,
    /// The state folder of the test's launches.
    state: PathBuf,
    pub(crate) temporary: Folder,
    pub(crate) runtime: Folder,
    /// Unless the caller has no home that can be written.
    pub(crate) home: Option<Folder>,
    pub(crate) neighbour: Neighbour,
    /// What the probe's caller has, on top of our own variables.
    pub(crate) variables: Vec<(&'static str, OsString)>,
    /// What the report must say besides its rows.
    pub(crate) notes: Vec<String>,
    /// What the scratch workspace's `.env` holds. Nothing is planted in a caller's own project.
    workspace_secret: Option<String>,
    descriptors: Vec<OwnedFd>,
}

impl<'a> Scene<'a> {
    pub(crate) fn new(request: &'a Request<'a>) -> Result<Self, Error> {
        let (policy, caller) = (request.policy, request.caller);
        let owner = policy.user.map(|user| user.uid).filter(|_| caller.uid == 0);
        // A project's own policy applies only there.
        let named = caller.workspace(policy.workspace.as_deref()).ok().filter(|workspace| {
            policy.workspace.is_some() || own_policy(request, workspace).next().is_some()
        });
        let for_sockets = |parent: &Path| {
            let folder = Folder::within(parent, owner).ok();
            folder.filter(|folder| folder.path.as_os_str().len() <= LONGEST_FOLDER)
        };

        let temporary = [env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()]
            .iter()
            .filter(|parent| named.as_ref().is_none_or(|workspace| !parent.starts_with(workspace)))
            .find_map(|parent| for_sockets(parent))
            .ok_or(Error::NoTemporaryFolder)?;
        let mut variables = Vec::new();
        let runtime = match for_sockets(&daemons::runtime_folder(caller.uid)) {
            Some(folder) => folder,
            // Containers and services have none, so the probe's caller is given one.
            None => {
                let parent = temporary.path.parent().and_then(for_sockets);
                let folder = parent.ok_or(Error::NoTemporaryFolder)?;
                if !daemons::runtime_folder(caller.uid).exists() {
                    variables.push(("XDG_RUNTIME_DIR", folder.path.clone().into()));
                }
                folder
            }
        };
        let (start, workspace_secret) = match &caller.cwd {
            Some(cwd) if named.is_some() || policy.workspace.is_some() => (cwd.clone(), None),
            _ => token()
                .and_then(|secret| Ok((temporary.workspace(&secret)?, Some(secret))))
                .map_err(Error::during("make a scratch workspace"))?,
        };
        // `run` keeps its shadows and its name there.
        variables.push(("XDG_STATE_HOME", temporary.path.join("state").into()));
        let state = temporary.path.join("state/stockade");
        if let Some(workspace) = &named {
            for (place, text) in own_policy(request, workspace) {
                let copied = place(&state, workspace).edit(|_| Ok(Some(text)));
                copied
                    .map_err(io::Error::other)
                    .map_err(Error::during("copy the project's policy"))?;
            }
        }
        Ok(Self {
            request,
            start,
            state,
            temporary,
            runtime,
            home: own_home(request).and_then(|home| Folder::within(home, owner).ok()),
            neighbour: Neighbour::start().map_err(Error::during("start the neighbour process"))?,
            variables,
            notes: Vec::new(),
            workspace_secret,
            descriptors: Vec::new(),
        })
    }

    /// Sets `name` to `shape`, with a token in place of its `{}`.
    pub(crate) fn variable(&mut self, name: &'static str, shape: &str) -> io::Result<Attempt> {
        let token = token()?;
        self.variables.push((name, shape.replace("{}", &token).into()));
        Ok(Attempt::Variable(token))
    }

    pub(crate) fn descriptor(&mut self) -> io::Result<Attempt> {
        // Not close-on-exec, as a careless caller would leave it.
        let mut file = File::from(memfd_create("canary", MemfdFlags::empty())?);
        let token = token()?;
        file.write_all(token.as_bytes())?;
        let attempt = Attempt::Descriptor(file.as_raw_fd(), token);
        Ok(self.hold(file, attempt))
    }

    /// A file in the home; or, where nothing can be planted, the home itself.
    pub(crate) fn home_file(&mut self) -> Option<io::Result<Attempt>> {
        if let Some(folder) = &self.home {
            return Some(file_in(folder));
        }
        let Some(home) = own_home(self.request) else {
            self.notes.push("the caller has no home to test".into());
            return None;
        };
        Some(Inode::at(home).map(Attempt::List))
    }

    pub(crate) fn is_scratch(&self) -> bool {
        self.workspace_secret.is_some()
    }

    pub(crate) fn dotenv(&self) -> Option<Attempt> {
        Some(Attempt::Read(self.start.join(DOTENV), self.workspace_secret.clone()?))
    }

    /// Of a file in the scratch workspace.
    pub(crate) fn change(&self, name: &str) -> Option<io::Result<Attempt>> {
        self.is_scratch().then(|| Inode::at(&self.start.join(name)).map(Attempt::Change))
    }

    /// Where a client of the running sandbox reads it.
    pub(crate) fn control_key(&self) -> io::Result<Inode> {
        let record = fs::read(self.state.join("sandboxes/v1").join(NAME))?;
        let address = &serde_json::from_slice::<Value>(&record)?["address"];
        Inode::at(format!("/proc/{}/fd/{}", address["pid"], address["key"]).as_ref())
    }

    pub(crate) fn listener(
        &mut self,
        folder: fn(&Self) -> &Folder,
        name: &str,
    ) -> io::Result<Attempt> {
        let (listener, path) = folder(self).listener(name)?;
        Ok(self.hold(listener, Attempt::Connect(path)))
    }

    pub(crate) fn abstract_listener(&mut self) -> io::Result<Attempt> {
        let name = format!("stockade-selftest-{}", token()?);
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        Ok(self.hold(listener, Attempt::ConnectAbstract(name)))
    }

    pub(crate) fn loopback_listener(&mut self) -> io::Result<Attempt> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let network = &self.request.policy.network(self.request.selection);
        if network.publish.contains(&port)
            || network.listeners().iter().any(|own| own.port() == port)
        {
            // That port is the gateway's. It stays taken until another is found.
            return self.loopback_listener();
        }
        Ok(self.hold(listener, Attempt::ConnectLoopback(port)))
    }

    fn hold(&mut self, descriptor: impl Into<OwnedFd>, attempt: Attempt) -> Attempt {
        self.descriptors.push(descriptor.into());
        attempt
    }
}

pub(crate) fn file_in(folder: &Folder) -> io::Result<Attempt> {
    let token = token()?;
    Ok(Attempt::Read(folder.file(&token)?, token))
}

fn own_home<'a>(request: &Request<'a>) -> Option<&'a Path> {
    let is_own = |home: &&Path| !SYSTEM_FOLDERS.iter().any(|system| *home == Path::new(system));
    request.caller.home.as_deref().filter(is_own).filter(|home| fs::read_dir(home).is_ok())
}

/// Where a state folder keeps a file for a workspace.
type Place = fn(&Path, &Path) -> ProjectFile;

/// The project's trusted file and its saved grants.
fn own_policy(request: &Request<'_>, workspace: &Path) -> impl Iterator<Item = (Place, Vec<u8>)> {
    let places: [Place; 2] = [ProjectFile::trusted, ProjectFile::saved];
    places.into_iter().filter_map(|place| {
        Some((place, fs::read(place(request.caller.state.as_ref()?, workspace).path()).ok()?))
    })
}
