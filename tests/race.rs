//! A data race on purpose, to show that ThreadSanitizer is at work when the other tests pass.

#[test]
#[ignore = "undefined behaviour; only `.ci/deep tsan` runs it, and expects a report"]
fn two_threads_write_one_variable() {
    static mut SHARED: u64 = 0;
    // Not safe, which is the point.
    let write = || unsafe { (&raw mut SHARED).write_volatile(1) };
    let thread = std::thread::spawn(write);
    write();
    thread.join().unwrap();
}
