//! Holds strings that are made deep inside the standard library, and then forgets them.

struct Shelf<T>(Vec<T>);

impl<T: From<String>> Shelf<T> {
    #[inline(never)]
    fn load(count: usize) -> Self {
        Shelf((0..count).map(|i| format!("name {i}").into()).collect())
    }
}

fn main() {
    std::mem::forget(Shelf::<String>::load(50_000).0);
}
