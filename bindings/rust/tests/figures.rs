//! One test in a program of its own, so that nothing else moves the figures.

#[global_allocator]
static ALLOCATOR: croft::Croft = croft::Croft;

const MIB: usize = 1 << 20;

#[test]
fn the_figures_follow_a_burst_and_its_trimming() {
    let before = croft::stats();
    let blocks: Vec<Vec<u8>> = (0..32 * 1024).map(|_| vec![1; 1024]).collect();
    let full = croft::stats();
    assert!((32 * MIB..34 * MIB).contains(&(full.in_use - before.in_use)));
    assert_eq!(
        full.held,
        full.in_use + full.cached + full.holes + full.idle
    );
    assert!(full.peak_held >= 32 * MIB && full.address_space >= full.held);
    assert!((1..=2).contains(&full.threads));

    drop(blocks);
    let freed = croft::stats();
    let trimmed = croft::trim();
    let after = croft::stats();
    assert!(after.held < 2 * MIB, "{after:?}");
    assert!(after.purged - before.purged >= 30 * MIB, "{after:?}");
    assert!(trimmed + MIB >= freed.idle, "{trimmed} of {freed:?}");
}
