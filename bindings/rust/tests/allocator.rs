//! `GlobalAlloc`'s promises.

use std::alloc::{GlobalAlloc, Layout};
use std::collections::BTreeMap;
use std::sync::mpsc;
use std::{slice, thread};

use croft::Croft;

#[global_allocator]
static ALLOCATOR: Croft = Croft;

const SIZES: [usize; 7] = [1, 17, 100, 4096, 5000, 300_000, 3 << 20];

fn layouts() -> impl Iterator<Item = Layout> {
    [1, 16, 32, 128, 4096, 1 << 16, 1 << 21]
        .into_iter()
        .flat_map(|align| SIZES.map(|size| Layout::from_size_align(size, align).unwrap()))
}

unsafe fn is_filled(block: *const u8, size: usize, byte: u8) -> bool {
    slice::from_raw_parts(block, size) == vec![byte; size]
}

#[test]
fn a_zeroed_block_is_aligned_and_zero_even_when_it_is_reused() {
    for layout in layouts().flat_map(|layout| [layout; 2]) {
        unsafe {
            let block = Croft.alloc_zeroed(layout);
            assert_eq!(block as usize % layout.align(), 0, "{layout:?}");
            assert!(is_filled(block, layout.size(), 0), "{layout:?}");
            block.write_bytes(0xff, layout.size());
            Croft.dealloc(block, layout);
        }
    }
}

#[test]
fn resizing_keeps_the_contents_and_the_alignment() {
    for (layout, size) in layouts().flat_map(|layout| SIZES.map(|size| (layout, size))) {
        unsafe {
            let block = Croft.alloc(layout);
            block.write_bytes(0x5a, layout.size());
            let block = Croft.realloc(block, layout, size);
            assert_eq!(block as usize % layout.align(), 0, "{layout:?} to {size}");
            assert!(is_filled(block, size.min(layout.size()), 0x5a));
            block.write_bytes(0xa5, size);
            let resized = Layout::from_size_align(size, layout.align()).unwrap();
            Croft.dealloc(block, resized);
        }
    }
}

#[test]
fn an_impossible_request_fails_and_loses_nothing() {
    #[derive(Clone, Debug, PartialEq)]
    #[repr(align(64))]
    struct Line(u8);

    let (mut bytes, mut lines) = (vec![7u8], vec![Line(7)]);
    assert!(bytes.try_reserve(1 << 60).is_err());
    assert!(lines.try_reserve(1 << 54).is_err());
    assert_eq!((bytes, lines), (vec![7], vec![Line(7)]));
}

#[test]
fn blocks_may_be_freed_by_another_thread() {
    let (sender, receiver) = mpsc::channel();
    for first in (0..80_000).step_by(20_000) {
        let sender = sender.clone();
        let send = move |n: usize| sender.send((n, n.to_string().repeat(n % 40))).unwrap();
        thread::spawn(move || (first..first + 20_000).for_each(send));
    }
    drop(sender);
    let texts: BTreeMap<usize, String> = receiver.into_iter().collect();
    assert_eq!(texts.len(), 80_000);
    for (n, text) in texts {
        assert_eq!(text, n.to_string().repeat(n % 40));
    }
}
