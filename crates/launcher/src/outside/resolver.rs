//! Name lookups in a static binary.

/// A static glibc would load the modules that the host's `nsswitch.conf` names. They are built for
/// another glibc, and can crash. This keeps it to the two that it has built in.
pub fn resolve_without_modules() {
    #[cfg(target_env = "gnu")]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        // SAFETY: both are C strings that live for ever.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}
