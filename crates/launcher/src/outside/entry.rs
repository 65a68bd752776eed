//! The program's entry. Rust's own parses `/proc/self/maps` and sets up a second stack, only to
//! word the message for a stack overflow, and that would be a fortieth of each launch.

use std::{mem, process};

use rustix::fs::{Mode, OFlags, open};

use crate::descriptors;
use crate::error::Fault;

/// Makes `$main`, which returns an exit status, the entry of a binary that is `no_main` with
/// glibc. Any other C library needs Rust's entry to find the arguments.
#[macro_export]
macro_rules! entry {
    ($main:path) => {
        #[cfg(target_env = "gnu")]
        // SAFETY: with `no_main` there is no other symbol of this name.
        #[unsafe(no_mangle)]
        extern "C" fn main() -> ::std::ffi::c_int {
            $crate::enter($main)
        }

        #[cfg(not(target_env = "gnu"))]
        fn main() {
            $crate::enter($main)
        }
    };
}

#[doc(hidden)]
pub fn enter(main: fn() -> u8) -> ! {
    // Or the first file that we open would be taken for that stream.
    for _closed in (0..=2).filter(|fd| descriptors::inherited(*fd).is_none()) {
        match open("/dev/null", OFlags::RDWR, Mode::empty()) {
            Ok(null) => mem::forget(null),
            Err(_) => process::exit(Fault::Setup as i32),
        }
    }
    process::exit(main().into())
}
