//! The commands at the start of a push, and the answer that refuses them (gitprotocol-pack(5)).

use crate::history::Id;

/// The most that the commands of one push may take: about 8,000 refs.
pub const MAX_COMMANDS: usize = 1 << 20;

const FLUSH: &[u8] = b"0000";
/// The most that one packet of the side band holds.
const MAX_BAND: usize = 65_515;

/// One ref that a push would change.
#[derive(Debug, PartialEq)]
pub struct Command {
    /// In full, such as `refs/heads/main`.
    pub name: String,
    /// If not, it is created or moved. Whether that is forced cannot be told.
    pub is_deletion: bool,
}

/// Reads the commands as they arrive.
#[derive(Debug, Default)]
pub struct Push {
    /// Those so far.
    pub commands: Vec<Command>,
    capabilities: Vec<Vec<u8>>,
    /// How much of the body has been read.
    position: usize,
}

impl Push {
    /// Goes on in `body`, which is all that has arrived. Returns whether the commands have ended, or
    /// why they cannot be judged.
    pub fn read(&mut self, body: &[u8]) -> Result<bool, &'static str> {
        const MALFORMED: &str = "it is not a push as git sends one";
        while let Some(digits) = body.get(self.position..self.position + 4) {
            if digits == FLUSH {
                return Ok(true);
            }
            let digits = str::from_utf8(digits).ok().filter(|own| !own.starts_with('+'));
            let length = digits.and_then(|own| usize::from_str_radix(own, 16).ok());
            let end = self.position + length.filter(|own| *own > 4).ok_or(MALFORMED)?;
            if end > MAX_COMMANDS {
                return Err("it changes too many refs at once; push fewer");
            }
            let Some(line) = body.get(self.position + 4..end) else { break };
            let mut parts = line.strip_suffix(b"\n").unwrap_or(line).splitn(2, |byte| *byte == 0);
            let words: Vec<_> =
                parts.next().unwrap_or_default().split(|byte| *byte == b' ').collect();
            let named = parts.flat_map(|own| own.split(u8::is_ascii_whitespace));
            self.capabilities.extend(named.filter(|own| !own.is_empty()).map(Vec::from));
            match words[..] {
                [b"shallow", id] if Id::parse(id).is_some() => {}
                [b"push-cert"] => {
                    return Err("a signed push cannot be judged; push with --no-signed");
                }
                [old, new, name] if old.len() == new.len() && Id::parse(old).is_some() => {
                    let is_deletion =
                        Id::parse(new).ok_or(MALFORMED)?.bytes().iter().all(|own| *own == 0);
                    let name = str::from_utf8(name).ok().filter(|own| is_ref_name(own));
                    let name = name.ok_or("it names a ref that git would not accept")?.into();
                    self.commands.push(Command { name, is_deletion });
                }
                _ => return Err(MALFORMED),
            }
            self.position = end;
        }
        Ok(false)
    }

    /// Whether options follow the commands, as with `git push -o`.
    pub fn has_options(&self) -> bool {
        self.capabilities.iter().any(|own| own.starts_with(b"push-options"))
    }

    /// The body that makes git print a `reason` for each ref. `None` if it has asked for no report.
    pub fn refusal(&self, reason: impl Fn(&Command) -> String) -> Option<Vec<u8>> {
        let has = |start: &[u8]| self.capabilities.iter().any(|own| own.starts_with(start));
        let lines = self.commands.iter().map(|own| format!("ng {} {}\n", own.name, reason(own)));
        let lines = ["unpack ok\n".into()].into_iter().chain(lines);
        let mut report: Vec<u8> = lines.flat_map(|own| packet(own.as_bytes())).collect();
        report.extend(FLUSH);
        if has(b"side-band-64k") {
            report =
                report.chunks(MAX_BAND).flat_map(|own| packet(&[&[1], own].concat())).collect();
            report.extend(FLUSH);
        }
        has(b"report-status").then_some(report)
    }
}

fn packet(data: &[u8]) -> Vec<u8> {
    [format!("{:04x}", data.len() + 4).as_bytes(), data].concat()
}

/// The rules of git-check-ref-format(1). Without them, `agent/../main` would pass for `agent/*`.
fn is_ref_name(name: &str) -> bool {
    let is_part = |own: &str| !own.is_empty() && !own.starts_with('.') && !own.ends_with(".lock");
    name.len() <= 1024
        && name.starts_with("refs/")
        && name.split('/').all(is_part)
        && !name.contains(|own: char| own.is_control() || " ~^:?*[\\".contains(own))
        && !(name.contains("..") || name.contains("@{") || name.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(lines: &[&str]) -> Vec<u8> {
        let line = |text: &&str| {
            packet(text.replace('1', &"a".repeat(40)).replace('_', &"0".repeat(40)).as_bytes())
        };
        lines.iter().flat_map(line).chain(*b"0000PACK").collect()
    }

    #[test]
    fn the_commands_are_the_same_however_they_arrive() {
        let body = body(&["shallow 1", "_ 1 refs/heads/é\0 report-status", "1 _ refs/tags/v\n"]);
        let mut push = Push::default();
        let end = (0..body.len()).find(|end| push.read(&body[..*end]).unwrap());
        let command = |name: &str, is_deletion| Command { name: name.into(), is_deletion };
        assert_eq!(end, Some(body.len() - 4));
        assert_eq!(push.commands, [command("refs/heads/é", false), command("refs/tags/v", true)]);
    }

    #[test]
    fn what_a_server_might_read_otherwise_is_refused() {
        let lines = [
            "1 1 refs/a/../b",
            "1 1 refs/a/.b",
            "1 1 refs//a",
            "1 1 HEAD",
            "1 1 refs/a refs/b",
            "1 1 refs/a\r",
            "1 1 refs/a\n\n",
            "1  1 refs/a",
            "1 0 refs/a",
            "push-cert\0",
            "",
        ];
        for line in lines {
            assert!(Push::default().read(&body(&["1 1 refs/a", line])).is_err(), "{line:?}");
        }
        for start in [b"0001", b"+005", b"PACK"] {
            assert!(Push::default().read(start).is_err());
        }
        assert!(
            Push::default().read(&body(&["1 1 refs/a"; 12_000])).unwrap_err().contains("too many")
        );
    }
}
