use super::number;
use super::table::Array;
use super::text::Text;

#[derive(Clone, Default)]
pub(super) enum Value {
    /// Both 0 and the empty text.
    #[default]
    Unset,
    Number(f64),
    Text(Text),
    /// A text from outside the program, which is compared as a number if it looks like one.
    Input(Text),
    Array(Array),
    /// One of the program's regular expressions, where a function or `~` takes one.
    Pattern(usize),
}

impl Value {
    pub(super) fn text(bytes: impl AsRef<[u8]>) -> Self {
        Self::Text(Text::new(bytes.as_ref()))
    }

    pub(super) fn input(bytes: impl AsRef<[u8]>) -> Self {
        Self::Input(Text::new(bytes.as_ref()))
    }

    pub(super) fn count(count: usize) -> Self {
        Self::Number(count as f64)
    }

    #[inline]
    pub(super) fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) | Self::Input(text) => number::leading(text).0,
            _ => 0.0,
        }
    }

    /// Its number, if it is compared as one.
    #[inline]
    pub(super) fn numeric(&self) -> Option<f64> {
        match self {
            Self::Text(_) => None,
            Self::Input(text) => Some(number::leading(text)).filter(|(_, is_all)| *is_all).map(|(number, _)| number),
            _ => Some(self.number()),
        }
    }

    /// The bytes of a text. A number has none.
    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        if let Self::Text(text) | Self::Input(text) = self { text } else { &[] }
    }

    #[inline]
    pub(super) fn is_true(&self) -> bool {
        self.numeric().map_or_else(|| !self.bytes().is_empty(), |number| number != 0.0)
    }

    #[inline(always)]
    pub(super) fn set_number(&mut self, number: f64) {
        match self {
            Self::Number(old) => *old = number,
            _ => self.replace(Self::Number(number)),
        }
    }

    #[inline]
    pub(super) fn set_text(&mut self, bytes: &[u8]) {
        match self {
            Self::Text(old) => old.assign(bytes),
            _ => self.replace(Self::text(bytes)),
        }
    }

    #[inline]
    pub(super) fn set_input(&mut self, bytes: &[u8]) {
        match self {
            Self::Input(old) => old.assign(bytes),
            _ => self.replace(Self::input(bytes)),
        }
    }

    /// A number is moved on its own. To read a whole value just after a part of it was written stalls the processor.
    #[inline(always)]
    pub(super) fn copy(&mut self, other: &Self) {
        if let Self::Number(number) = other { self.set_number(*number) } else { self.replace(other.clone()) }
    }

    /// Like [`copy`](Self::copy), for a value that is not needed any more.
    #[inline(always)]
    pub(super) fn take_from(&mut self, other: &mut Self) {
        match (&*self, &*other) {
            (_, Self::Number(number)) => self.set_number(*number),
            (Self::Unset, Self::Unset) => {}
            _ => self.replace(core::mem::take(other)),
        }
    }

    /// A copy to put in an array.
    #[inline]
    pub(super) fn kept(&self) -> Self {
        match self {
            Self::Text(text @ Text::Long(_)) => Self::Text(text.kept()),
            Self::Input(text @ Text::Long(_)) => Self::Input(text.kept()),
            _ => self.clone(),
        }
    }

    /// Keeps the dropping of the old value out of the machine's loop.
    #[inline(never)]
    fn replace(&mut self, value: Self) {
        *self = value;
    }
}
