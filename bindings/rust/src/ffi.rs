//! The part of `croft/croft.h` that the crate calls.

use crate::Stats;

extern "C" {
    pub fn croft_malloc(size: usize) -> *mut u8;
    pub fn croft_calloc(count: usize, size: usize) -> *mut u8;
    pub fn croft_aligned_alloc(alignment: usize, size: usize) -> *mut u8;
    pub fn croft_aligned_calloc(alignment: usize, count: usize, size: usize) -> *mut u8;
    pub fn croft_aligned_realloc(block: *mut u8, alignment: usize, size: usize) -> *mut u8;
    pub fn croft_realloc(block: *mut u8, size: usize) -> *mut u8;
    pub fn croft_free_sized(block: *mut u8, size: usize);
    pub fn croft_free_aligned_sized(block: *mut u8, alignment: usize, size: usize);
    pub fn croft_trim(keep: usize) -> usize;
    pub fn croft_get_stats(stats: *mut Stats, size: usize);
}
