//! Where a list in pages ends. Servers get their cursors wrong in many ways.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::fault::Fault;

const MAX_PAGES: usize = 100;
/// So many pages in a row with nothing new end a list, whose server counts its cursor up for ever.
const MAX_BARREN_PAGES: usize = 10;

#[derive(Default)]
pub(super) struct Pages {
    /// That of the next page.
    pub(super) cursor: Option<String>,
    followed: BTreeSet<String>,
    count: usize,
    items: usize,
    barren: usize,
}

impl Pages {
    /// Takes a `page` and the number of distinct `items` so far, and says whether to go on.
    pub(super) fn go_on(&mut self, page: &Value, items: usize) -> Result<bool, Fault> {
        self.barren = if items > self.items { 0 } else { self.barren + 1 };
        (self.count, self.items) = (self.count + 1, items);
        // An empty cursor is still a cursor, and one that comes again may still lead on.
        let next = match &page["nextCursor"] {
            Value::String(next) => next.clone(),
            Value::Number(next) => next.to_string(),
            _ => return Ok(false),
        };
        let is_repeat = !self.followed.insert(next.clone());
        if (is_repeat && self.barren > 0) || (items > 0 && self.barren >= MAX_BARREN_PAGES) {
            return Ok(false);
        }
        self.cursor = Some(next);
        if self.count < MAX_PAGES { Ok(true) } else { Err(Fault::Excessive("over 100 pages")) }
    }

    /// Whether `fault` only says that the last page's cursor was not meant as one.
    pub(super) fn ends_with(&self, fault: &Fault) -> bool {
        let is_blank = self.cursor.as_deref().is_some_and(|cursor| ["", "null", "None"].contains(&cursor.trim()));
        is_blank && matches!(fault, Fault::Refused(_))
    }
}

pub(super) fn params_at(cursor: Option<&str>) -> Value {
    cursor.map_or_else(|| json!({}), |cursor| json!({"cursor": cursor}))
}
