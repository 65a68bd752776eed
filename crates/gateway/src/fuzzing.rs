//! The parsers, for the targets in `fuzz/`.

use crate::broker::judge::{graphql, overrides};

/// The operations of a GraphQL request.
pub fn graphql(body: &[u8]) -> Option<Vec<policy::Operation>> {
    graphql::operations(body).ok()
}

/// Whether a form overrides its request's method.
pub fn overrides(body: &[u8]) -> bool {
    overrides::check_form(body).is_err()
}
