//! Any bytes read as git's objects, refs and history, in bounded time.

#![no_main]

use std::io::Cursor;

use git::history::{Graph, Id, packed_refs};
use git::objects;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    objects::loose(bytes);
    // An index of one id, all zeros, whose object is at the offset that the first byte gives.
    let (offset, counts) = (bytes.first().copied().unwrap_or(0), [0, 0, 0, 1].repeat(256));
    let index = [&b"\xfftOc\0\0\0\x02"[..], &counts, &[0; 27], &[offset]].concat();
    objects::packed(Cursor::new(index), Cursor::new(bytes), &[0; 20]);
    objects::packed(Cursor::new(bytes), Cursor::new(bytes), &[0; 20]);

    let commits: Vec<&[u8]> = bytes.split(|byte| *byte == 0).collect();
    let read = |id: &Id| commits.get(usize::from(id.bytes()[0])).map(|text| text.to_vec());
    let tips: Vec<Id> = packed_refs(bytes).filter_map(|(_, own)| own.id().cloned()).collect();
    if let Some((tip, others)) = tips.split_first() {
        let found = Graph::new(&read).only_in(tip, others).unwrap_or_default();
        assert!(found.iter().all(|commit| !others.contains(&commit.id)));
    }
});
