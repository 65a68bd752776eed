//! Refs, and the commits that one has and others lack.

use std::collections::{BinaryHeap, HashMap};
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

use crate::objects::Object;

/// How many commits one [`Graph`] visits in all.
const MAX_STEPS: usize = 200_000;
const MAX_SUBJECT: usize = 200;

/// An object's name, by SHA-1 or SHA-256.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(Rc<[u8]>);

impl Id {
    /// From its hex digits.
    pub fn parse(hex: &[u8]) -> Option<Self> {
        let digit = |own: u8| char::from(own).to_digit(16).map(|own| own as u8);
        let bytes = hex.chunks_exact(2).map(|pair| Some(digit(pair[0])? << 4 | digit(pair[1])?));
        [40, 64].contains(&hex.len()).then(|| bytes.collect::<Option<_>>().map(Self))?
    }

    /// 20 or 32 of them.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    }
}

/// What a ref names.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// A commit or a tag.
    Object(Id),
    /// Another ref, as `HEAD` names a branch.
    Ref(PathBuf),
}

impl Target {
    /// From a ref's file.
    pub fn parse(text: &[u8]) -> Option<Self> {
        match text.trim_ascii_end().strip_prefix(b"ref: ") {
            Some(name) => Some(Self::Ref(OsStr::from_bytes(name).into())),
            None => Id::parse(text.trim_ascii_end()).map(Self::Object),
        }
    }

    /// The object, if it names one.
    pub fn id(&self) -> Option<&Id> {
        match self {
            Self::Object(id) => Some(id),
            Self::Ref(_) => None,
        }
    }
}

/// The refs in the file `packed-refs`.
pub fn packed_refs(text: &[u8]) -> impl Iterator<Item = (PathBuf, Target)> {
    text.split(|byte| *byte == b'\n').filter_map(|line| {
        let (id, name) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
        Some((OsStr::from_bytes(&name[1..]).into(), Target::Object(Id::parse(id)?)))
    })
}

/// A commit, for people.
#[derive(Clone, Debug)]
pub struct Commit {
    /// Its name.
    pub id: Id,
    /// The start of its message's first line.
    pub subject: Vec<u8>,
}

/// A commit or a tag.
struct Node {
    /// For a tag, what it tags.
    parents: Vec<Id>,
    /// When it was committed. A tag comes before every commit.
    time: i64,
    /// A tag has none.
    subject: Option<Vec<u8>>,
}

impl Node {
    fn parse(text: &[u8]) -> Self {
        let mut lines = text.split(|byte| *byte == b'\n');
        let mut node = Self { parents: Vec::new(), time: i64::MAX, subject: None };
        for line in lines.by_ref().take_while(|line| !line.is_empty()) {
            let parent = line.strip_prefix(b"parent ").or(line.strip_prefix(b"object "));
            node.parents.extend(parent.and_then(Id::parse));
            if line.starts_with(b"committer ") {
                let seconds = line.rsplit(|byte| *byte == b' ').nth(1).unwrap_or_default();
                node.time = String::from_utf8_lossy(seconds).parse().unwrap_or_default();
            }
        }
        let subject = lines.next().unwrap_or_default().iter().copied().take(MAX_SUBJECT);
        Self { subject: text.starts_with(b"tree ").then(|| subject.collect()), ..node }
    }
}

/// The commits of a repository, which are read as they are needed.
pub struct Graph<'a> {
    read: &'a dyn Fn(&Id) -> Option<Object>,
    nodes: HashMap<Id, Option<Rc<Node>>>,
    steps: usize,
}

impl<'a> Graph<'a> {
    /// `read` gives an object, if it can be had.
    pub fn new(read: &'a dyn Fn(&Id) -> Option<Object>) -> Self {
        Self { read, nodes: HashMap::new(), steps: 0 }
    }

    /// The commits that `tip` has and none of `others` has, the newest first. `None` if that takes too
    /// many steps. Like git, it goes by their dates, and stops once only shared history is left.
    pub fn only_in(&mut self, tip: &Id, others: &[Id]) -> Option<Vec<Commit>> {
        let (mut is_shared, mut queue) = (HashMap::<Id, bool>::new(), BinaryHeap::new());
        let mut reached: Vec<_> = others.iter().map(|id| (id.clone(), true)).collect();
        reached.push((tip.clone(), false));
        let (mut found, mut unshared_in_queue, mut oldest) = (Vec::new(), 0_usize, i64::MAX);
        loop {
            for (id, shared) in reached.drain(..) {
                self.steps += 1;
                (self.steps <= MAX_STEPS).then_some(())?;
                let is_news = is_shared.get(&id).is_none_or(|known| shared && !known);
                if let Some(node) = is_news.then(|| self.node(&id)).flatten() {
                    is_shared.insert(id.clone(), shared);
                    unshared_in_queue += usize::from(!shared);
                    queue.push((node.time, shared, id));
                }
            }
            let Some((time, shared, id)) = queue.pop() else { break };
            if shared && unshared_in_queue == 0 && time < oldest {
                break;
            }
            unshared_in_queue -= usize::from(!shared);
            if shared == is_shared[&id] {
                let node = self.node(&id)?;
                reached.extend(node.parents.iter().map(|parent| (parent.clone(), shared)));
                if let Some(subject) = node.subject.clone().filter(|_| !shared) {
                    oldest = oldest.min(time);
                    found.push(Commit { id, subject });
                }
            }
        }
        found.retain(|commit| !is_shared[&commit.id]);
        Some(found)
    }

    fn node(&mut self, id: &Id) -> Option<Rc<Node>> {
        let read = || (self.read)(id).map(|text| Rc::new(Node::parse(&text)));
        self.nodes.entry(id.clone()).or_insert_with(read).clone()
    }
}
