//! The sandbox's name server. It asks nobody, so no query leaves the host.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use policy::HostName;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;

use crate::state::State;

pub(crate) const PORT: u16 = 53;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// A stand-in address never changes.
const TTL: u32 = 3600;

pub(crate) async fn serve(socket: UdpSocket, state: Arc<State>) {
    let mut query = [0; 1232];
    loop {
        if let Ok((size, client)) = socket.recv_from(&mut query).await
            && let Some(reply) = answer(&query[..size], &state)
        {
            socket.send_to(&reply, client).await.ok();
        }
    }
}

/// Over TCP, each message follows its length.
pub(crate) async fn serve_stream(mut client: TcpStream, state: &State) -> io::Result<()> {
    loop {
        let mut query = vec![0; timeout(IDLE_TIMEOUT, client.read_u16()).await??.into()];
        timeout(IDLE_TIMEOUT, client.read_exact(&mut query)).await??;
        let reply = answer(&query, state).ok_or(io::ErrorKind::InvalidData)?;
        client.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat()).await?;
    }
}

fn answer(bytes: &[u8], state: &State) -> Option<Vec<u8>> {
    let query =
        Packet::parse(bytes).ok().filter(|packet| !packet.has_flags(PacketFlag::RESPONSE))?;
    let [question] = &query.questions[..] else { return None };
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());

    let name = question.qname.to_string().parse::<HostName>().ok();
    let wants_address = question.qtype == QTYPE::TYPE(TYPE::A);
    match name.map(|name| (state.network.get().verdict_on_any_port(&name), name)) {
        Some((verdict, _)) if verdict.allows() && !wants_address => {}
        Some((verdict, name)) if verdict.allows() => match state.stand_ins.address_of(&name) {
            Some(address) => reply.answers.push(ResourceRecord::new(
                question.qname.clone(),
                CLASS::IN,
                TTL,
                RData::A(address.into()),
            )),
            None => *reply.rcode_mut() = RCODE::ServerFailure,
        },
        refused => {
            if let Some((verdict, name)) = refused.filter(|_| wants_address) {
                state.refusals.add(&name, None, verdict.denial());
            }
            *reply.rcode_mut() = RCODE::NameError;
        }
    }
    reply.build_bytes_vec().ok()
}
