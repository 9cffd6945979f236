//! Croft as a Rust program's allocator.
//!
//! ```
//! #[global_allocator]
//! static ALLOCATOR: croft::Croft = croft::Croft;
//!
//! let buffer = vec![1u8; 8 << 20];
//! assert!(croft::stats().in_use >= buffer.len());
//! drop(buffer);
//! println!("{} bytes went back to the system", croft::trim());
//! ```
//!
//! `CROFT_OPTIONS` applies, and `croft top`, `croft trim` and `croft profile --pid` work on the
//! running program. C libraries in the program keep the system's `malloc`.

#![no_std]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]
#![deny(unsafe_op_in_unsafe_fn)]

mod ffi;

use core::alloc::{GlobalAlloc, Layout};
use core::mem;

/// The alignment that every block has.
const NATURAL_ALIGNMENT: usize = 16;

/// The allocator. All values of this type share one heap.
#[derive(Clone, Copy, Debug, Default)]
pub struct Croft;

// SAFETY: the C functions are thread-safe, never unwind, and return null or a block of the size
// and alignment that were asked for.
unsafe impl GlobalAlloc for Croft {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: both calls take any size, and a layout's alignment is a power of two.
        unsafe {
            if layout.align() <= NATURAL_ALIGNMENT {
                ffi::croft_malloc(layout.size())
            } else {
                ffi::croft_aligned_alloc(layout.align(), layout.size())
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        unsafe {
            if layout.align() <= NATURAL_ALIGNMENT {
                ffi::croft_calloc(1, layout.size())
            } else {
                ffi::croft_aligned_calloc(layout.align(), 1, layout.size())
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller promises that the block is ours, and has this layout.
        unsafe {
            if layout.align() <= NATURAL_ALIGNMENT {
                ffi::croft_free_sized(block, layout.size());
            } else {
                ffi::croft_free_aligned_sized(block, layout.align(), layout.size());
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the block is ours and has this layout, and that `size`
        // makes a valid layout with the same alignment.
        unsafe {
            if layout.align() <= NATURAL_ALIGNMENT {
                ffi::croft_realloc(block, size)
            } else {
                ffi::croft_aligned_realloc(block, layout.align(), size)
            }
        }
    }
}

/// The heap's figures, as [`stats`] returns them. Sizes are in bytes.
// The fields are the first ones of `croft_stats`, in order.
#[repr(C)]
#[non_exhaustive]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// In live blocks, with their rounding.
    pub in_use: usize,
    /// In free blocks that threads keep at hand.
    pub cached: usize,
    /// Free, between live blocks.
    pub holes: usize,
    /// In free pages that are still resident.
    pub idle: usize,
    /// The sum of those four.
    pub held: usize,
    /// The most that has been held at once.
    pub peak_held: usize,
    /// Given back to the system so far.
    pub purged: usize,
    /// The part of `in_use` that is in blocks with mappings of their own.
    pub mapped: usize,
    /// How many such blocks there are.
    pub mappings: usize,
    /// Mapped for blocks, resident or not.
    pub address_space: usize,
    /// How many threads have a cache.
    pub threads: usize,
}

/// Reads the heap's figures.
pub fn stats() -> Stats {
    let mut stats = Stats::default();
    // SAFETY: the call writes exactly as many bytes as it is told, and any bits make a `Stats`.
    unsafe { ffi::croft_get_stats(&mut stats, mem::size_of::<Stats>()) };
    stats
}

/// Gives the free memory back to the system, and returns how many bytes went.
pub fn trim() -> usize {
    // SAFETY: the call has no conditions.
    unsafe { ffi::croft_trim(0) }
}
