//! The values that planning takes and returns. Nothing here looks at the host.

mod addition;
mod baseline;
mod cache;
mod caller;
mod changes;
mod foundation;
mod gap;
mod grant;
mod home;
mod kernel;
mod layers;
mod limits;
pub(crate) mod names;
pub mod path_bytes;
mod plan;
mod request;
mod restriction;
pub(crate) mod run_outside;
mod shadow;
pub mod stored_files;
mod view;

pub use addition::{Addition, INNER_SOCKET};
pub use baseline::Stamp;
pub(crate) use baseline::{
    Baseline, Folder, GitSettings, Known, Originals, Places, Search, SearchRules,
};
pub(crate) use cache::Presumed;
pub use cache::{Cache, ETC_LISTINGS, ETC_PRIVATE};
pub use caller::{Account, Caller};
pub use changes::{Changes, Repair};
pub use foundation::Foundation;
pub use gap::Gap;
pub use grant::{Access, Grant, Reason};
pub(crate) use grant::{Redaction, StandIn};
pub use home::{Carried, Login, PrivateHome, Store};
pub use kernel::{Kernel, Obstacle};
pub use layers::Layers;
pub use limits::{Cgroup, CgroupParent, HeldLimits};
pub use plan::{Plan, Signer, State};
pub use request::Request;
pub(crate) use restriction::{Effect, Restriction};
pub(crate) use run_outside::RunOutside;
pub(crate) use shadow::ConfigOwner;
pub use shadow::{SHADOWS_INSIDE, Shadow, ShadowFiles, ShadowKind, ShadowStore};
pub use view::View;
