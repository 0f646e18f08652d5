use alloc::string::String;
use alloc::vec::Vec;

/// Turns tokens' bytes into text. It holds back half a character, and what may become a stop
/// string, so that the output does not depend on where the tokens were cut.
#[derive(Debug, Default)]
pub struct TextStream {
    stops: Vec<String>,
    unfinished: Vec<u8>,
    held: String,
    stopped: bool,
}

impl TextStream {
    /// A stream that ends before the first of `stops` to be completed.
    pub fn new(stops: impl IntoIterator<Item = String>) -> Self {
        Self { stops: stops.into_iter().filter(|stop| !stop.is_empty()).collect(), ..Self::default() }
    }

    /// Takes more bytes, and appends to `text` what is now certain.
    pub fn push(&mut self, bytes: &[u8], text: &mut String) {
        self.unfinished.extend_from_slice(bytes);
        let tail = self.unfinished.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let incomplete = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
        self.decode(self.unfinished.len() - if incomplete { tail.len() } else { 0 }, text);
    }

    /// Appends to `text` all that was held back.
    pub fn finish(&mut self, text: &mut String) {
        self.decode(self.unfinished.len(), text);
        text.extend(self.held.drain(..));
    }

    /// Whether a stop string has appeared.
    pub fn is_stopped(&self) -> bool {
        self.stopped
    }

    /// Whether the bytes so far end in the middle of a character.
    pub fn is_in_character(&self) -> bool {
        !self.unfinished.is_empty()
    }

    fn decode(&mut self, bytes: usize, text: &mut String) {
        if !self.stopped {
            self.held.push_str(&String::from_utf8_lossy(&self.unfinished[..bytes]));
        }
        self.unfinished.drain(..bytes);
        let matches =
            self.stops.iter().filter_map(|stop| self.held.find(stop).map(|start| (start + stop.len(), start)));
        if let Some((_, start)) = matches.min() {
            self.held.truncate(start);
            self.stopped = true;
        }
        let open = self.stops.iter().filter(|_| !self.stopped).map(|stop| overlap(&self.held, stop)).max();
        text.extend(self.held.drain(..self.held.len() - open.unwrap_or(0)));
    }
}

/// The length of the longest end of `text` that is an unfinished `marker`.
fn overlap(text: &str, marker: &str) -> usize {
    let mut lengths = (1..marker.len().min(text.len() + 1)).rev();
    lengths.find(|&length| text.as_bytes().ends_with(&marker.as_bytes()[..length])).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream(chunks: &[&[u8]], stops: &[&str]) -> (String, bool) {
        let mut stream = TextStream::new(stops.iter().map(|stop| String::from(*stop)));
        let mut text = String::new();
        chunks.iter().for_each(|chunk| stream.push(chunk, &mut text));
        stream.finish(&mut text);
        (text, stream.is_stopped())
    }

    /// Every way to cut `bytes` into chunks.
    fn chunkings(bytes: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
        (0..1u32 << (bytes.len() - 1)).map(|cuts| {
            let mut index = 0;
            let joined = |_: &u8, _: &u8| {
                index += 1;
                cuts & (1 << (index - 1)) == 0
            };
            bytes.chunk_by(joined).collect()
        })
    }

    #[test]
    fn split_and_invalid_characters_decode_as_the_whole_would() {
        let samples: [&[u8]; 4] = [
            "日本🦀é!".as_bytes(),
            b"a\xf0\x9f\xa6b\xe6\x97",
            b"\xff\xc0\x80\xed\xa0\x80z",
            b"\xe6\xf0\x9f\xa6\x80\x80",
        ];
        for bytes in samples {
            for chunks in chunkings(bytes) {
                assert_eq!(stream(&chunks, &[]).0, String::from_utf8_lossy(bytes), "{chunks:?}");
            }
        }
    }

    #[test]
    fn stop_strings_give_the_same_text_for_every_chunking() {
        let cases: [(&str, &[&str], &str, bool); 6] = [
            ("one END two", &["END"], "one ", true),
            ("EN ENEND.", &["END"], "EN EN", true),
            ("almost EN", &["END"], "almost EN", false),
            ("aaab!", &["aab"], "a", true),
            ("xabcd", &["abcd", "bc"], "xa", true),
            ("日本語", &["本誌", "語"], "日本", true),
        ];
        for (input, stops, text, stopped) in cases {
            for chunks in chunkings(input.as_bytes()) {
                assert_eq!(stream(&chunks, stops), (text.into(), stopped), "{chunks:?}");
            }
        }
    }
}
