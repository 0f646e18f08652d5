//! What layers keep of earlier tokens.
//!
//! | A layer with | Keeps |
//! | --- | --- |
//! | Attention | Each token's keys and values, in its part of the cache's blocks |
//! | A sliding window | The same. It reads only the last blocks, and so can go back to any position |
//! | Another layer's keys and values | Nothing |
//! | A convolution or a delta net | Its part of the recurrent state |

mod blocks;
mod recurrent;

pub use blocks::CacheView;
pub use recurrent::UNDO;
pub(crate) use recurrent::{Part, Parts, Recurrent, RecurrentView, Size};
