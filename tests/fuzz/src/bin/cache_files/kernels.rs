//! Stands in for the forward pass.

use half::f16;

pub(crate) const BLOCK: usize = 32;

pub(crate) struct Team;

impl Team {
    pub(crate) fn map<T, R>(&mut self, items: &[T], work: impl Fn(&T) -> R) -> Vec<R> {
        items.iter().map(work).collect()
    }
}

pub(crate) struct CacheView<'a> {
    pub(crate) full: Vec<&'a [f16]>,
    pub(crate) open: Vec<&'a mut [f16]>,
}

impl<'a> CacheView<'a> {
    pub(crate) fn new(
        position: usize,
        full: impl Iterator<Item = &'a [f16]>,
        open: impl Iterator<Item = &'a mut [f16]>,
    ) -> Self {
        let view = Self { full: full.collect(), open: open.collect() };
        assert_eq!(view.full.len(), position / BLOCK);
        view
    }
}
