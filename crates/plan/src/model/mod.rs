//! The values that planning takes and returns. Nothing here looks at the host.

mod baseline;
mod caller;
mod gap;
mod grant;
mod home;
mod kernel;
mod layers;
mod plan;
mod request;
mod restriction;
mod view;

pub use baseline::Changes;
pub(crate) use baseline::{Baseline, Folder, GuardedFile, Places, Search, Stamp};
pub use caller::{Account, Caller};
pub use gap::Gap;
pub use grant::{Access, Grant, Reason};
pub use home::{PrivateHome, Store};
pub use kernel::{Kernel, Obstacle};
pub use layers::Layers;
pub use plan::{Plan, State};
pub use request::Request;
pub(crate) use restriction::{Effect, Restriction};
pub use view::View;
