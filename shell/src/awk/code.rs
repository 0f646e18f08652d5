//! A compiled program. Its instructions name slots, which hold its variables, constants and passing results alike.

use alloc::collections::{BTreeMap, BTreeSet};
use core::cmp::Ordering;

use super::value::Value;
use crate::prelude::*;

pub(super) type Slot = u32;
/// The index of an instruction. While a program is being compiled, that of a label.
pub(super) type Target = u32;

#[derive(Default)]
pub(super) struct Program {
    pub(super) code: Vec<Op>,
    /// What each [`List`] is a part of.
    pub(super) lists: Vec<Slot>,
    pub(super) functions: Vec<Function>,
    pub(super) patterns: Vec<String>,
    pub(super) globals: BTreeMap<String, Slot>,
    /// The first value of each slot.
    pub(super) slots: Vec<Value>,
    /// The slots of the string literals that commands are made of.
    pub(super) written: BTreeSet<Slot>,
    /// Where `next`, `nextfile` and `exit` go.
    pub(super) next: Target,
    pub(super) next_file: Target,
    pub(super) exit: Target,
}

pub(super) struct Function {
    pub(super) start: Target,
    pub(super) parameters: usize,
    /// The parameters and then the passing results, which a call from within it must set aside.
    pub(super) slots: Vec<Slot>,
    /// The parameters that become arrays if they are unset.
    pub(super) arrays: Vec<Slot>,
}

#[derive(Clone, Copy)]
pub(super) struct List {
    pub(super) start: u32,
    pub(super) end: u32,
}

/// The first slot is the one that is set, unless the fields have names.
#[derive(Clone, Copy)]
pub(super) enum Op {
    Copy(Slot, Slot),
    /// A copy that may be of an array.
    Hold(Slot, Slot),
    Add(Slot, Slot, Slot),
    Calculate(Arithmetic, Slot, Slot, Slot),
    Join(Slot, List),
    Append(Slot, List),
    Jump(Target),
    /// Each of these four jumps `when` its test has that outcome.
    Test {
        when: bool,
        value: Slot,
        target: Target,
    },
    Match {
        when: bool,
        text: Slot,
        pattern: Slot,
        target: Target,
    },
    MatchRecord {
        when: bool,
        pattern: Slot,
        target: Target,
    },
    Has {
        when: bool,
        array: Slot,
        key: Slot,
        target: Target,
    },
    Compare {
        orders: Orders,
        left: Slot,
        right: Slot,
        target: Target,
    },
    Field(Slot, Slot),
    SetField {
        number: Slot,
        value: Slot,
    },
    /// Brings `NF` up to date.
    CountFields,
    /// One of the [settings](super::special::is_setting) has been assigned.
    Obey(Slot),
    Element {
        to: Slot,
        array: Slot,
        key: Slot,
        wanted: Wanted,
    },
    SetElement {
        array: Slot,
        key: Slot,
        value: Slot,
    },
    AddToElement {
        array: Slot,
        key: Slot,
        value: Slot,
    },
    Delete {
        array: Slot,
        key: Slot,
    },
    Clear(Slot),
    /// A loop over an array's keys starts, takes a turn or else jumps, and ends.
    Keys(Slot),
    NextKey(Slot, Target),
    DropKeys,
    Call(Slot, u32, List),
    Return(Slot),
    Builtin(Builtin, Slot, List),
    /// A [`Join`](Self::Join), or a `sprintf` if `formatted`, that notes which parts of a command are data.
    Compose {
        to: Slot,
        parts: List,
        formatted: bool,
    },
    /// The last of the values is the name of a file or a command, if there is a `mode`.
    Print {
        formatted: bool,
        mode: Option<Mode>,
        values: List,
    },
    /// These two jump if there is none left.
    OpenFile(Target),
    NextRecord(Target),
    Getline {
        source: Source,
        status: Slot,
        line: Slot,
        name: Slot,
    },
    Next,
    NextFile,
    Exit(Option<Slot>),
    /// `END` starts, so another `exit` is final.
    Ending,
    Finish,
}

impl Op {
    pub(super) fn target(&mut self) -> Option<&mut Target> {
        match self {
            Self::Jump(target) | Self::NextKey(_, target) | Self::OpenFile(target) | Self::NextRecord(target) => {
                Some(target)
            }
            Self::Test { target, .. } | Self::Match { target, .. } | Self::MatchRecord { target, .. } => Some(target),
            Self::Has { target, .. } | Self::Compare { target, .. } => Some(target),
            _ => None,
        }
    }
}

/// What an element may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Scalar,
    /// It becomes one if it is unset.
    Array,
    Either,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Replace,
    Append,
    Pipe,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Main,
    File,
    Command,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl Arithmetic {
    pub(super) fn named(sign: &str) -> Option<Self> {
        Some(match sign {
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "%" => Self::Remainder,
            "^" | "**" => Self::Power,
            _ => return None,
        })
    }
}

/// A bit for each of less, equal, greater and unordered.
#[derive(Clone, Copy)]
pub(super) struct Orders(u8);

impl Orders {
    pub(super) const EQUAL: Self = Self(0b0010);

    pub(super) fn named(sign: &str) -> Option<Self> {
        let signs = [("<", 0b0001), ("==", 0b0010), ("<=", 0b0011), (">", 0b0100), (">=", 0b0110), ("!=", 0b1101)];
        signs.into_iter().find(|(known, _)| *known == sign).map(|(_, orders)| Self(orders))
    }

    pub(super) fn when(self, outcome: bool) -> Self {
        if outcome { self } else { Self(!self.0) }
    }

    #[inline(always)]
    pub(super) fn has(self, order: Option<Ordering>) -> bool {
        self.0 >> order.map_or(3, |order| order as i8 + 1) & 1 == 1
    }
}

macro_rules! builtins {
    ($($variant:ident $name:literal $least:literal $kinds:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum Builtin { $($variant),* }

        impl Builtin {
            pub(super) fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// Its name, the least number of arguments, and a letter for each: a `v`alue, an `a`rray, `e`ither of
            /// those, a `r`egular expression, a `p`lace or a `c`ommand. A `*` allows more values.
            pub(super) fn signature(self) -> (&'static str, usize, &'static str) {
                match self { $(Self::$variant => ($name, $least, $kinds)),* }
            }
        }
    };
}

builtins! {
    Length "length" 0 "e", Substr "substr" 2 "vvv", Index "index" 2 "vv", Sprintf "sprintf" 1 "v*",
    ToLower "tolower" 1 "v", ToUpper "toupper" 1 "v", Split "split" 2 "vara", PatSplit "patsplit" 2 "vara",
    Sub "sub" 2 "rvp", Gsub "gsub" 2 "rvp", Gensub "gensub" 3 "rvvv", Match "match" 2 "vra",
    Int "int" 1 "v", Sqrt "sqrt" 1 "v", Exp "exp" 1 "v", Log "log" 1 "v", Sin "sin" 1 "v", Cos "cos" 1 "v",
    Atan2 "atan2" 2 "vv", Rand "rand" 0 "", Srand "srand" 0 "v", StrToNum "strtonum" 1 "v",
    And "and" 2 "v*", Or "or" 2 "v*", Xor "xor" 2 "v*", Compl "compl" 1 "v", LShift "lshift" 2 "vv", RShift "rshift" 2 "vv",
    Asort "asort" 1 "aav", Asorti "asorti" 1 "aav", IsArray "isarray" 1 "e", TypeOf "typeof" 1 "e",
    Systime "systime" 0 "", Strftime "strftime" 0 "vvv", Mktime "mktime" 1 "vv",
    System "system" 1 "c", Close "close" 1 "v", Fflush "fflush" 0 "v",
}

impl Builtin {
    /// Whether `$0` stands in for its last argument.
    pub(super) fn defaults_to_record(self) -> bool {
        matches!(self, Self::Length | Self::Sub | Self::Gsub | Self::Gensub)
    }

    pub(super) fn changes_variables(self) -> bool {
        matches!(self, Self::Sub | Self::Gsub | Self::Match)
    }
}
