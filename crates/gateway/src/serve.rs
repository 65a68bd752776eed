//! Starts the gateway on a thread of its own, accepts connections, and ends it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{self, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use policy::{Brokered, Network};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UdpSocket};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::authority::Authority;
use crate::broker::{Broker, Renewal};
use crate::dial::Dialer;
use crate::dns;
use crate::egress::{self, LOOPBACKS};
use crate::error::Error;
use crate::refusals::{Refusal, Refusals, Traffic};
use crate::relay::{self, Busy};
use crate::stand_ins::StandIns;
use crate::state::{Rules, State};

/// Past this, a new connection is closed at once.
const MAX_CONNECTIONS: usize = 4096;

const BACKLOG: u32 = 4096;

/// Threads for name lookups.
const MAX_LOOKUPS: usize = 32;

/// How long data that the command sent just before its exit has to get out.
const LINGER: Duration = Duration::from_secs(2);

/// Makes an unconnected TCP socket inside, for an address of this family.
type Opener = Box<dyn Fn(SocketAddr) -> io::Result<OwnedFd> + Send + Sync>;

/// Sockets in the sandbox's network namespace.
pub struct Sockets {
    /// Where its name server is expected.
    pub dns: Option<net::UdpSocket>,
    /// Where it dials.
    pub listeners: Vec<net::TcpListener>,
    /// For connections to published ports.
    pub open: Opener,
}

/// A gateway that is ready, and has no thread yet.
pub struct Gateway {
    state: Arc<State>,
    published: Vec<net::TcpListener>,
}

/// A gateway at work. If it ends, the sandbox has no network.
pub struct Running {
    state: Arc<State>,
    stop: watch::Sender<()>,
    thread: JoinHandle<()>,
    /// For listeners that come later.
    runtime: Handle,
    acceptor: Acceptor,
    open: Arc<Opener>,
    listening: BTreeSet<SocketAddrV4>,
}

#[derive(Clone)]
struct Acceptor {
    slots: Arc<Semaphore>,
    stop: watch::Receiver<()>,
    busy: Busy,
}

impl Gateway {
    /// Does all that can fail, so that it is a refusal. With an `authority`, it brokers `secrets`
    /// to hosts that the PEM `roots` vouch for.
    pub fn new(
        network: &Network,
        secrets: Vec<Brokered>,
        authority: Option<Authority>,
        roots: &[u8],
    ) -> Result<Self, Error> {
        let publish = |port: &u16| {
            let listener = net::TcpListener::bind((Ipv4Addr::LOCALHOST, *port));
            listener.map_err(|cause| {
                Error(format!("cannot publish port {port}: {cause}; free it, or choose another"))
            })
        };
        let (rules, refusals) = (Arc::new(Rules::new(network)), Arc::new(Refusals::default()));
        let dialer = Arc::new(Dialer::new(Arc::clone(&rules), Arc::clone(&refusals))?);
        let broker = authority.map(|authority| {
            Arc::new(Broker::new(
                secrets,
                authority,
                roots.into(),
                Arc::clone(&dialer),
                Arc::clone(&refusals),
            ))
        });
        let published = network.publish.iter().map(publish).collect::<Result<_, _>>()?;
        let stand_ins = StandIns::new(network);
        let state = Arc::new(State { network: rules, stand_ins, refusals, dialer, broker });
        Ok(Self { state, published })
    }

    /// Has `observer` called with all that it does. That must not block. Only the first counts.
    pub fn observe(&self, observer: impl Fn(Traffic<'_>) + Send + Sync + 'static) {
        self.state.refusals.observer.get_or_init(|| Box::new(observer));
    }

    /// Has `renew` called when a secret with `refresh` is needed and due. That must not block.
    #[doc(hidden)]
    pub fn renew_by(&self, renew: impl Fn(Renewal) + Send + Sync + 'static) {
        if let Some(broker) = &self.state.broker {
            broker.renewals.get_or_init(|| Box::new(renew));
        }
    }

    /// Call this only once the sandbox exists: it starts a thread.
    pub fn start(self, sockets: Sockets) -> io::Result<Running> {
        let files = Resource::RLIMIT_NOFILE;
        getrlimit(files).and_then(|(_, most)| setrlimit(files, most, most)).ok();

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MAX_LOOKUPS)
            .build()?;
        let (stop, stopped) = watch::channel(());
        let (busy, mut idle) = mpsc::channel(1);
        let mut acceptor =
            Acceptor { slots: Arc::new(Semaphore::new(MAX_CONNECTIONS)), stop: stopped, busy };
        let state = Arc::clone(&self.state);
        let (handle, later) = (runtime.handle().clone(), acceptor.clone());
        let open = {
            let _context = runtime.enter();
            self.spawn_tasks(sockets, &acceptor)?
        };
        let thread = thread::Builder::new().spawn(move || {
            runtime.block_on(async {
                acceptor.stop.changed().await.ok();
                drop(acceptor);
                timeout(LINGER, idle.recv()).await.ok();
            });
            runtime.shutdown_background();
        })?;
        let listening = state.network.get().listeners();
        Ok(Running { state, stop, thread, runtime: handle, acceptor: later, open, listening })
    }

    fn spawn_tasks(self, sockets: Sockets, acceptor: &Acceptor) -> io::Result<Arc<Opener>> {
        if let Some(socket) = sockets.dns {
            socket.set_nonblocking(true)?;
            tokio::spawn(dns::serve(UdpSocket::from_std(socket)?, Arc::clone(&self.state)));
        }
        for listener in sockets.listeners {
            let state = Arc::clone(&self.state);
            acceptor.clone().spawn(listener, move |client, busy| {
                egress::handle(client, Arc::clone(&state), busy)
            })?;
        }
        let open = Arc::new(sockets.open);
        for listener in self.published {
            let open = Arc::clone(&open);
            acceptor
                .clone()
                .spawn(listener, move |client, busy| ingress(client, Arc::clone(&open), busy))?;
        }
        Ok(open)
    }
}

impl Acceptor {
    fn spawn<F>(
        mut self,
        listener: net::TcpListener,
        handle: impl Fn(TcpStream, Busy) -> F + Send + 'static,
    ) -> io::Result<()>
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    accepted = listener.accept() => match accepted {
                        Ok((stream, _)) => self.admit(stream, &handle),
                        // Out of descriptors, until some connection ends.
                        Err(_) => sleep(Duration::from_millis(20)).await,
                    },
                    _ = self.stop.changed() => break,
                }
            }
            // A command may connect, send and exit before we have accepted.
            let Ok(listener) = listener.into_std() else { return };
            for stream in listener.incoming().map_while(Result::ok) {
                let stream =
                    stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream));
                stream.into_iter().for_each(|stream| self.admit(stream, &handle));
            }
        });
        Ok(())
    }

    fn admit<F>(&self, stream: TcpStream, handle: impl Fn(TcpStream, Busy) -> F)
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let Ok(slot) = Arc::clone(&self.slots).try_acquire_owned() else { return };
        let work = handle(stream, self.busy.clone());
        tokio::spawn(async move {
            work.await.inspect_err(|error| tracing::debug!(%error, "a connection ended")).ok();
            drop(slot);
        });
    }
}

/// A connection to a published port goes to the same port on the sandbox's loopback.
async fn ingress(client: TcpStream, open: Arc<Opener>, busy: Busy) -> io::Result<()> {
    let port = client.local_addr()?.port();
    for address in LOOPBACKS.map(|ip| SocketAddr::new(ip, port)) {
        if let Ok(server) = TcpSocket::from_std_stream(open(address)?.into()).connect(address).await
        {
            return relay::both_ways(server, client, busy).await;
        }
    }
    Ok(())
}

impl Running {
    /// From now on it follows `network`, which has only more hosts and ports than before.
    #[doc(hidden)]
    pub fn widen(&mut self, network: &Network) -> io::Result<()> {
        // A name keeps the address that it has been given, whatever its place among the new names.
        let names = network.exact_names();
        let names = names.iter().enumerate().map(|(index, name)| (Network::stand_in(index), name));
        let given: BTreeMap<_, _> = names
            .filter_map(|(own, name)| Some((own, self.state.stand_ins.address_of(name)?)))
            .collect();
        let _context = self.runtime.enter();
        for mut address in network.listeners() {
            address.set_ip(given.get(address.ip()).copied().unwrap_or(*address.ip()));
            let everywhere = SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, address.port());
            if self.listening.contains(&address) || self.listening.contains(&everywhere) {
                continue;
            }
            let socket = TcpSocket::from_std_stream((self.open)(address.into())?.into());
            socket.set_reuseaddr(true)?;
            socket.bind(address.into())?;
            let (listener, state) = (socket.listen(BACKLOG)?.into_std()?, Arc::clone(&self.state));
            self.acceptor.clone().spawn(listener, move |client, busy| {
                egress::handle(client, Arc::clone(&state), busy)
            })?;
            self.listening.insert(address);
        }
        self.state.network.set(network);
        Ok(())
    }

    /// Ends the gateway, and returns what it refused.
    pub fn finish(self) -> Vec<Refusal> {
        drop((self.stop, self.acceptor));
        self.thread.join().ok();
        self.state.refusals.all()
    }
}
