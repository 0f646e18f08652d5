//! A server's demand for a sign-in.

#[derive(Debug, Clone)]
pub(in crate::mcp) struct Challenge {
    /// Its `WWW-Authenticate`.
    pub(super) header: Option<String>,
    pub(super) kind: Demand,
    /// How many sign-ins had ended when the request was sent.
    pub(super) after: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Demand {
    Token,
    MoreScopes,
    /// The app wants the sign-in, if the server has one.
    None,
}

impl Challenge {
    pub(in crate::mcp) fn wants_more(&self) -> bool {
        self.kind == Demand::MoreScopes
    }

    /// Some servers answer so to a session that they do not know.
    pub(in crate::mcp) fn is_bare(&self) -> bool {
        self.header.is_none()
    }

    pub(super) fn lacks_scopes(&self) -> bool {
        parameter(self.header.as_deref(), "error").is_some_and(|error| error == "insufficient_scope")
    }

    pub(super) fn scopes(&self) -> Vec<String> {
        scopes(self.header.as_deref())
    }
}

/// The values of a response's `WWW-Authenticate` headers, as one.
pub(super) fn header_in(headers: &[(String, String)]) -> Option<String> {
    let values = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("www-authenticate"));
    Some(values.map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(", ")).filter(|header| !header.is_empty())
}

pub(super) fn scopes(header: Option<&str>) -> Vec<String> {
    parameter(header, "scope").unwrap_or_default().split_whitespace().map(String::from).collect()
}

/// The first of that name, in the syntax of RFC 9110.
pub(super) fn parameter(header: Option<&str>, name: &str) -> Option<String> {
    let mut rest = header?;
    loop {
        let (before, after) = rest.split_once('=')?;
        let (after, mut value) = (after.trim_start(), String::new());
        if let Some(quoted) = after.strip_prefix('"') {
            let mut letters = quoted.chars();
            while let Some(letter) = letters.next().filter(|letter| *letter != '"') {
                value.push(if letter == '\\' { letters.next()? } else { letter });
            }
            rest = letters.as_str();
        } else {
            let token;
            (token, rest) = after.split_at(after.find([',', ';', ' ']).unwrap_or(after.len()));
            value.push_str(token);
        }
        if before.trim_end().rsplit([',', ';', ' ']).next().is_some_and(|key| key.eq_ignore_ascii_case(name)) {
            return Some(value);
        }
    }
}
