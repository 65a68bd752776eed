//! glibc keeps the memory that a program has freed. Other C libraries need none of this.

/// Makes later threads share the heaps that exist. Each would get its own, and keep a part of it for good.
pub fn share_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes two numbers, and locks what it changes.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// Gives freed memory back to the kernel.
pub fn shrink_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches only memory that is free, under each heap's lock.
    unsafe {
        libc::malloc_trim(0)
    };
}
