//! The gateway's throughput against direct loopback, and what it adds to start-up.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::timing::{confined, medians_in_turn};
use crate::rig::Home;

const MIB: usize = 1024;
const THROUGHPUT_BAR: f64 = 0.5;
const START_BAR: Duration = Duration::from_millis(5);

const BROKERED: &str = "[secrets]\nKEY = { env = 'GITHUB_TOKEN', hosts = ['api.test'] }";

pub(super) fn measure(home: &Home) -> Result<()> {
    start_up(home).and(throughput())
}

fn start_up(home: &Home) -> Result<()> {
    home.write("brokered.toml", BROKERED)?;
    let brokered = ["--allow-host", "api.test", "--config", "../brokered.toml", "--secret", "KEY"];
    let mut commands = [&[], &brokered[..2], &brokered].map(|flags| confined(flags, &["true"]));
    let times = medians_in_turn(&mut commands, 200)?;
    let [gateway, broker] = [times[1], times[2]].map(|time| time.saturating_sub(times[0]));
    println!(
        "added to start-up: gateway {gateway:.2?}, with the broker {broker:.2?} (bar {START_BAR:?})"
    );
    ensure!(gateway.max(broker) <= START_BAR, "the gateway's start-up is above its bar");
    Ok(())
}

/// A download. An allowed name takes the same path once it is resolved.
fn throughput() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port().to_string();
    thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = send(client)));
    let script =
        format!("dd bs=1M iflag=fullblock status=none count={MIB} </dev/tcp/127.0.0.1/{port}");
    let mut direct = Command::new("bash");
    direct.args(["-c", &script]);
    let mut commands =
        [direct, confined(&["--net", "allow", "--host-port", &port], &["bash", "-c", &script])];
    let mut received = commands[1].stdout(Stdio::piped()).spawn()?;
    let size = received
        .stdout
        .take()
        .map_or(Ok(0), |mut out| std::io::copy(out.by_ref(), &mut std::io::sink()))?;
    ensure!(received.wait()?.success() && size == (MIB as u64) << 20, "the gateway lost data");

    commands.iter_mut().for_each(|command| _ = command.stdout(Stdio::null()));
    let times = medians_in_turn(&mut commands, 9)?;
    let [direct, relayed] = [times[0], times[1]].map(|time| MIB as f64 / time.as_secs_f64());
    let ratio = relayed / direct;
    println!(
        "download: {direct:.0} MiB/s direct, {relayed:.0} through the gateway, ratio {ratio:.2} (bar {THROUGHPUT_BAR})"
    );
    ensure!(ratio >= THROUGHPUT_BAR, "the gateway's throughput is below its bar");
    Ok(())
}

fn send(mut client: TcpStream) -> std::io::Result<()> {
    let chunk = vec![7; 1 << 20];
    (0..MIB).try_for_each(|_| client.write_all(&chunk))
}
