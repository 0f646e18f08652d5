//! The slots of the variables that awk itself sets or obeys.

use super::code::Slot;

macro_rules! special {
    ($($name:ident)*) => {
        #[allow(clippy::upper_case_acronyms)]
        enum Position { $($name),* }

        pub(super) const NAMES: [&str; [$(Position::$name),*].len()] = [$(stringify!($name)),*];
        $(pub(super) const $name: Slot = Position::$name as Slot;)*
    };
}

special! {
    NF FS FPAT FIELDWIDTHS RS OFS ORS CONVFMT OFMT IGNORECASE
    NR FNR FILENAME RT SUBSEP RSTART RLENGTH ARGC ARGIND ERRNO
    ARGV ENVIRON PROCINFO
}

/// These come last.
pub(super) const ARRAYS: [Slot; 3] = [ARGV, ENVIRON, PROCINFO];

/// Whether the machine must be told when it changes.
pub(super) fn is_setting(slot: Slot) -> bool {
    slot <= IGNORECASE
}
