// SPDX-License-Identifier: LGPL-2.1-or-later

//! Says "ready" and spins in a closure, on a second thread.
use std::sync::atomic::{AtomicBool, Ordering};

static FOREVER: AtomicBool = AtomicBool::new(true);

#[inline(never)]
fn stay() {
    println!("ready");
    while FOREVER.load(Ordering::Relaxed) {}
}

fn main() {
    let worker = std::thread::spawn(|| {
        let mut numbers: Vec<u32> = (0..100).collect();
        numbers.sort_by(|a, b| {
            stay();
            b.cmp(a)
        });
    });
    worker.join().unwrap();
    FOREVER.store(false, Ordering::Relaxed);
}
