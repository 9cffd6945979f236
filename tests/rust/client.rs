//! A program that depends on the crate. It keeps a little more memory every millisecond.

use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: croft::Croft = croft::Croft;

#[inline(never)]
fn remember_request(history: &mut Vec<String>) {
    history.push("request ".repeat(250));
}

fn main() {
    let ballast = vec![1u8; 20 << 20];
    assert!(croft::stats().in_use >= ballast.len());
    println!("ready");
    let start = Instant::now();
    let mut history = Vec::new();
    while start.elapsed() < Duration::from_secs(120) {
        remember_request(&mut history);
        std::thread::sleep(Duration::from_millis(1));
    }
}
