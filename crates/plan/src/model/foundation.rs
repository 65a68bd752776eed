//! What is known of a plan early on, and seldom changes after that.

use std::collections::BTreeSet;
use std::os::fd::RawFd;

use super::caller::Account;
use super::layers::Layers;
use super::limits::HeldLimits;
use super::plan::Plan;
use super::view::View;

/// The launcher can build this while the rest is being planned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Foundation {
    /// The grants that every launch has, such as `/usr` and `/dev`.
    pub view: View,
    /// As in the plan.
    pub layers: Layers,
    /// As in the plan.
    pub account: Account,
    /// As in the plan.
    pub keep_fds: BTreeSet<RawFd>,
    /// As in the plan.
    pub limits: HeldLimits,
}

impl Foundation {
    /// Whether `plan` only adds to it. Under `--hide /opt`, for one, it does not.
    pub fn carries(&self, plan: &Plan) -> bool {
        let is_kept = self.view.grants().all(|grant| {
            plan.view.get(&grant.path) == Some(grant)
                && plan.view.parent_of(&grant.path) == self.view.parent_of(&grant.path)
        });
        let is_unpinned = |pin| self.view.get(&plan.view.parent_of(pin).path).is_none();
        is_kept
            && plan.view.pins().all(is_unpinned)
            && (self.layers, self.account) == (plan.layers, plan.account)
            && (&self.keep_fds, &self.limits) == (&plan.keep_fds, &plan.limits)
    }
}

impl Plan {
    /// The least that carries it, with no grant but the root.
    #[doc(hidden)]
    pub fn bare_foundation(&self) -> Foundation {
        let root = self.view.covering("/".as_ref());
        let pins = self.view.pins().filter(|pin| self.view.parent_of(pin) == root);
        let view = View::with_root(root.clone()).with_pins(pins.map(Into::into).collect());
        Foundation {
            view,
            layers: self.layers,
            account: self.account,
            keep_fds: self.keep_fds.clone(),
            limits: self.limits.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;
    use crate::{Kernel, Plan};

    #[test]
    fn it_carries_a_plan_that_adds_to_it_and_none_that_changes_it() {
        let carries = |change: fn(&mut policy::Flags)| {
            let (mut machine, mut foundation) = (Machine::new(), None);
            change(&mut machine.flags);
            let launch = machine.launch();
            let plan = Plan::with_foundation(&launch.request(), &Kernel::complete(), true, |own| {
                let laid = &mut foundation;
                move |view| *laid = Some(super::Foundation { view, ..own })
            });
            let plan = plan.unwrap();
            assert!(plan.bare_foundation().carries(&plan));
            foundation.unwrap().carries(&plan)
        };
        assert!(carries(|_| {}) && carries(|flags| flags.hide.push("/etc/passwd".into())));
        assert!(!carries(|flags| flags.hide.push("/etc".into())));
        assert!(!carries(|flags| flags.write.push("/etc".into())));
        assert!(!carries(|flags| flags.read.push("/".into())));
    }
}
