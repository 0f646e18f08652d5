/// Follows Markdown code and quotation marks.
#[derive(Debug, Default)]
pub(super) struct Quoting {
    /// The backticks that opened the code that we are in, or 0.
    fence: usize,
    /// The backticks just seen.
    run: usize,
    /// The last character is part of a word or ends a sentence, so a quotation mark would close.
    in_phrase: bool,
    /// The last character opened a quotation.
    opened: bool,
}

impl Quoting {
    pub(super) fn push(&mut self, character: char) {
        if character == '`' {
            self.run += 1;
        } else {
            (self.fence, self.run) = (self.fence_after_run(), 0);
            // A stray backtick must not hide the calls of later lines.
            if character == '\n' && self.fence < 3 {
                self.fence = 0;
            }
        }
        self.opened = matches!(character, '“' | '‘') || (matches!(character, '"' | '\'') && !self.in_phrase);
        self.in_phrase = !character.is_whitespace() && !matches!(character, '(' | '[' | ':' | '=' | '：');
    }

    fn fence_after_run(&self) -> usize {
        match self.fence {
            0 => self.run,
            fence if self.run >= fence => 0,
            fence => fence,
        }
    }

    pub(super) fn is_quoted(&self) -> bool {
        self.fence_after_run() > 0 || self.opened
    }
}
