//! The order of an object's members.
//!
//! The required ones at the start come as the schema has them, so that the grammar can force their names. From the
//! first optional one on the model has a choice anyway, and any that is not written yet may come next.

use super::values::Rules;

/// llguidance keeps those that are written in the bits of a rule's parameter.
const MAX_IN_ANY_ORDER: usize = 64;
const NOTHING: &str = r#""""#;

pub(super) struct Member {
    /// Its key and value, in Lark.
    pub(super) text: String,
    pub(super) required: bool,
}

/// The rule for `members` with a `comma` between them, if any text fits.
pub(super) fn arranged(mut members: Vec<Member>, comma: &str, may_be_empty: bool, rules: &mut Rules) -> Option<String> {
    let fixed = members.iter().take_while(|member| member.required).count();
    // From the last member back: what may follow another member, and what may come first.
    let (mut following, mut first) = (String::from(NOTHING), may_be_empty.then(|| String::from(NOTHING)));
    if (2..=MAX_IN_ANY_ORDER).contains(&(members.len() - fixed)) {
        let (after_another, at_start) = in_any_order(members.split_off(fixed), comma, may_be_empty, rules);
        (following, first) = (after_another, Some(at_start));
    }
    for Member { text, required } in members.into_iter().rev() {
        let skipped = first.filter(|_| !required).map(|rest| format!(" | {rest}")).unwrap_or_default();
        first = Some(rules.rule(&format!("{text} {following}{skipped}")));
        following = rules.rule(&format!("({comma} {text}){} {following}", if required { "" } else { "?" }));
    }
    first
}

fn in_any_order(mut members: Vec<Member>, comma: &str, may_be_empty: bool, rules: &mut Rules) -> (String, String) {
    members.sort_by_key(|member| !member.required);
    let required = members.iter().filter(|member| member.required).count();
    let (rest, members) = (rules.reserve(), Vec::from_iter(members.iter().map(|member| rules.rule(&member.text))));
    let mut nexts = vec![if required == 0 { NOTHING.into() } else { format!("{NOTHING} %if is_ones([0:{required}])") }];
    let mut firsts = Vec::from_iter((required == 0 && may_be_empty).then(|| String::from(NOTHING)));
    for (bit, member) in members.iter().enumerate() {
        nexts.push(format!("{comma} {member} {rest}::set_bit({bit}) %if bit_clear({bit})"));
        firsts.push(format!("{member} {rest}::{:#x}", 1u64 << bit));
    }
    rules.define(&format!("{rest}::_ "), &nexts.join(" | "));
    (format!("{rest}::0x0"), rules.rule(&firsts.join(" | ")))
}
