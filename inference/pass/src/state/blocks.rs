use std::marker::PhantomData;

use half::f16;

use crate::kernels::BLOCK;

/// The blocks of a KV cache, as the threads of a pass share them.
///
/// A block has a part for each key head of each layer that stores any, laid out as the kernel of attention
/// wants it. A part's offset is how many values each token has in the parts before it.
pub struct CacheView<'a> {
    blocks: Vec<*mut [f16]>,
    /// The tokens that are already there.
    position: usize,
    borrow: PhantomData<&'a mut [f16]>,
}

// SAFETY: The blocks are borrowed for the view's life, and its unsafe functions rule out races.
unsafe impl Sync for CacheView<'_> {}

impl<'a> CacheView<'a> {
    /// `open` starts with the block of `position`, and `full` has those before it.
    pub fn new(
        position: usize,
        full: impl Iterator<Item = &'a [f16]>,
        open: impl Iterator<Item = &'a mut [f16]>,
    ) -> Self {
        let mut blocks: Vec<_> = full.map(|block| std::ptr::from_ref(block).cast_mut()).collect();
        assert_eq!(blocks.len(), position / BLOCK);
        blocks.extend(open.map(std::ptr::from_mut));
        Self { blocks, position, borrow: PhantomData }
    }

    pub(crate) fn position(&self) -> usize {
        self.position
    }

    /// # Safety
    ///
    /// No one may write to the part while the slice lives.
    pub(crate) unsafe fn read(&self, block: usize, offset: usize, head: usize) -> &[f16] {
        std::slice::from_raw_parts(self.start(block, offset, head), 2 * BLOCK * head)
    }

    /// The keys of a part, or its values.
    ///
    /// # Safety
    ///
    /// No one else may use them while the slice lives.
    #[expect(clippy::mut_from_ref)]
    pub(crate) unsafe fn write(&self, block: usize, offset: usize, head: usize, values: bool) -> &mut [f16] {
        assert!(block >= self.position / BLOCK);
        std::slice::from_raw_parts_mut(
            self.start(block, offset, head).add(usize::from(values) * BLOCK * head),
            BLOCK * head,
        )
    }

    fn start(&self, block: usize, offset: usize, head: usize) -> *mut f16 {
        let block = self.blocks[block];
        assert!((offset + 2 * head) * BLOCK <= block.len());
        block.cast::<f16>().wrapping_add(offset * BLOCK)
    }
}
