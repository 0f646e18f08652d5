//! The `sh -c` of `xargs` and `find -exec`. It runs only text that stands in the script itself.

use super::{Halt, Io, Options, Result, Shell};
use crate::memory::{Held, Lease, Texts};
use crate::prelude::*;
use crate::syntax::{self, ITEM, List};

/// About what a parsed script costs for each byte of its text.
const TREE_BYTES: usize = 256;

/// A script as it was last parsed, with the marker of its items.
pub(super) type Parsed = (Option<String>, Rc<Held<List>>);

impl Shell {
    /// `words` are those after `sh -c`. Where `xargs -I` would write an item into the text, the item
    /// is expanded there as a variable is, so it is never parsed.
    pub(crate) async fn run_written(&self, words: &[String], item: Option<(&str, &str)>, io: &Io) -> Result<u8> {
        let (text, arguments) = words.split_first().ok_or_else(|| Halt::usage("sh -c needs a script"))?;
        let list = self.inner_script(text, item.map(|(marker, _)| marker))?;
        let mut shell = Self {
            variables: self.variables.inherited()?,
            functions: Rc::default(),
            arguments: Rc::new(Texts::of(arguments.iter().skip(1))?),
            shifted: 0,
            options: Options::default(),
            status: 0,
            loops: 0,
            tested: false,
            ..self.clone()
        };
        shell.variables.set("0", arguments.first().map_or(crate::TOOL_NAME, String::as_str))?;
        shell.variables.set(ITEM, item.map_or("", |(_, item)| item))?;
        Ok(shell.run_to_exit(&list, io).await?)
    }

    fn inner_script(&self, text: &str, marker: Option<&str>) -> Result<Rc<Held<List>>> {
        self.meter().work(text.len())?;
        let mut scripts = self.world.inner_scripts.borrow_mut();
        let Some(parsed) = scripts.get_mut(text) else {
            return Err(Halt::lacking(2, r#"sh -c takes only plain text; write sh -c '… "$1" …' _ "$value""#));
        };
        if let Some((_, list)) = parsed.as_ref().filter(|(earlier, _)| earlier.as_deref() == marker) {
            return Ok(list.clone());
        }
        let lease = Lease::of(text.len().saturating_mul(TREE_BYTES))?;
        let value = syntax::parse_inner(text, marker).map_err(|error| Halt::lacking(2, format!("sh -c: {error}")))?;
        self.meter().pulse()?;
        Ok(parsed.insert((marker.map(String::from), Rc::new(Held { value, lease }))).1.clone())
    }
}
