//! What a locked profile refuses without a look at the host: wider settings, and more secrets.
//! What the command sees of the files is judged from the finished plan, in the `plan` crate.

mod files;
mod flags;

pub(crate) use files::{check_later_files, widening_key};
pub(crate) use flags::{check_settings, check_variables};

use crate::NetMode;

fn is_wider_net(asked: NetMode, locked: NetMode) -> bool {
    asked != NetMode::None && asked != locked && locked != NetMode::Host
}
