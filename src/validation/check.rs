//! Applies a validator's rules to a value.

use std::collections::HashMap;
use std::fmt::Display;
use std::mem;

use serde_json::Value;

use super::assertion::{Assertion, Counted};
use super::{Id, Rule, Validator};

/// A model mends its call better from a few short complaints than from all of them.
const MAX_COMPLAINTS: usize = 3;
/// Of schemas within schemas, each of which takes stack. A value of 128 levels needs about three for each.
const MAX_DEPTH: usize = 512;
/// Of the references that are followed to see what a branch is for.
const MAX_HOPS: usize = 8;

pub(super) fn complaints(validator: &Validator, value: &Value) -> Option<Vec<String>> {
    let mut check = Check::new(validator, 0, Vec::new());
    let fits = check.apply(0, value).is_some();
    if check.is_too_deep {
        return Some(vec![format!("value leads through more than {MAX_DEPTH} nested schemas")]);
    }
    (!fits).then(|| {
        check.place = Some(String::new());
        check.apply(0, value);
        check.complaints
    })
}

/// Which of a value's properties or items a schema has looked at. It is empty unless a keyword asks for the others.
type Evaluated = Vec<bool>;

struct Check<'a> {
    validator: &'a Validator,
    /// The pointer to the value at hand, while complaints are collected.
    place: Option<String>,
    complaints: Vec<String>,
    /// What each reference gave for each value. Without it, a few lines that each name the next twice would take for ever.
    followed: HashMap<(Id, *const Value, Vec<usize>), Option<Evaluated>>,
    /// The resources with dynamic anchors that led here, the outermost first.
    scope: Vec<usize>,
    depth: usize,
    is_too_deep: bool,
}

impl<'a> Check<'a> {
    fn new(validator: &'a Validator, depth: usize, scope: Vec<usize>) -> Self {
        Self {
            validator,
            place: None,
            complaints: Vec::new(),
            followed: HashMap::new(),
            scope,
            depth,
            is_too_deep: false,
        }
    }

    /// Gives `None` if the value does not fit.
    fn apply(&mut self, id: Id, value: &Value) -> Option<Evaluated> {
        self.is_too_deep |= self.depth == MAX_DEPTH;
        if self.is_too_deep {
            return None;
        }
        let (node, outer_scope) = (&self.validator.nodes[id], self.scope.len());
        self.scope.extend(node.scope.filter(|resource| !self.scope.contains(resource)));
        self.depth += 1;
        let length = value.as_array().map(Vec::len).or(value.as_object().map(|all| all.len()));
        let mut evaluated = vec![false; length.filter(|_| self.validator.has_unevaluated).unwrap_or(0)];
        let fits = self.all(&node.rules, |check, rule| check.obeys(rule, value, &mut evaluated));
        self.depth -= 1;
        self.scope.truncate(outer_scope);
        fits.then_some(evaluated)
    }

    fn obeys(&mut self, rule: &Rule, value: &Value, evaluated: &mut Evaluated) -> bool {
        match rule {
            Rule::Assert(assertion) => assertion.holds(value) || self.complain(|| assertion.complaint()),
            Rule::IfPresent(name, id) => value.get(name).is_none() || merge(evaluated, self.apply(*id, value)),
            Rule::AllOf(ids) => self.all(ids, |check, id| merge(evaluated, check.apply(*id, value))),
            Rule::AnyOf(ids) => self.fitting(ids, value, evaluated, 1) > 0 || self.complain_of_branches(ids, value),
            Rule::OneOf(ids) => match self.fitting(ids, value, evaluated, 2) {
                0 => self.complain_of_branches(ids, value),
                count => {
                    count == 1 || self.complain(|| "value fits more than one of the forms, and may fit only one".into())
                }
            },
            Rule::Not(id) => {
                self.attempt(*id, value).is_none() || self.complain(|| "value fits a form that is ruled out".into())
            }
            Rule::If { condition, then, otherwise } => {
                let branch = if merge(evaluated, self.attempt(*condition, value)) { then } else { otherwise };
                branch.is_none_or(|id| merge(evaluated, self.apply(id, value)))
            }
            Rule::Reference { target, overrides } => {
                let outermost = self.scope.iter().find_map(|entered| overrides.iter().find(|it| it.0 == *entered));
                merge(evaluated, self.follow(outermost.map_or(*target, |it| it.1), value))
            }
            _ => match value {
                Value::Object(properties) => {
                    self.all(properties.iter().enumerate(), |check, (index, (name, value))| {
                        check.property_obeys(rule, name, value, evaluated.get_mut(index).unwrap_or(&mut false))
                    })
                }
                Value::Array(items) => self.items_obey(rule, items, evaluated),
                _ => true,
            },
        }
    }

    fn property_obeys(&mut self, rule: &Rule, name: &str, value: &Value, is_evaluated: &mut bool) -> bool {
        let mut ids = Vec::new();
        match rule {
            Rule::Properties { named, matching, others } => {
                ids.extend(named.get(name).copied());
                ids.extend(matching.iter().filter(|it| it.0.matches(name)).map(|it| it.1));
                ids.extend(others.filter(|_| ids.is_empty()));
            }
            Rule::UnevaluatedProperties(id) if !*is_evaluated => ids.push(*id),
            Rule::PropertyNames(id) => {
                // Its own check, since the name has no address by which to remember it.
                let fits = Self::new(self.validator, self.depth, self.scope.clone()).apply(*id, &name.into()).is_some();
                return fits || self.complain(|| format!("a property cannot have the name {:?}", start_of(name)));
            }
            _ => {}
        }
        *is_evaluated |= !ids.is_empty();
        self.all(ids, |check, id| match check.validator.nodes[id].rules[..] {
            [Rule::Assert(Assertion::Never)] => check.complain(|| format!("there is no property {:?}", start_of(name))),
            _ => check.descend(id, &name, value),
        })
    }

    fn items_obey(&mut self, rule: &Rule, items: &[Value], evaluated: &mut Evaluated) -> bool {
        let mut contained = 0;
        let fits = self.all(items.iter().enumerate(), |check, (index, item)| {
            let mut unused = false;
            let is_evaluated = evaluated.get_mut(index).unwrap_or(&mut unused);
            let id = match rule {
                Rule::Items { first, rest } => first.get(index).copied().or(*rest),
                Rule::UnevaluatedItems(id) if !*is_evaluated => Some(*id),
                Rule::Contains { schema, evaluates, .. } if check.attempt(*schema, item).is_some() => {
                    (contained, *is_evaluated) = (contained + 1, *is_evaluated || *evaluates);
                    None
                }
                _ => None,
            };
            *is_evaluated |= id.is_some();
            id.is_none_or(|id| check.descend(id, &index, item))
        });
        let Rule::Contains { least, most, .. } = *rule else { return fits };
        let (side, limit) = if contained < least { ("least", least) } else { ("most", most) };
        (least..=most).contains(&contained)
            || self.complain(|| {
                format!("value must have at {side} {limit} {} of the kind that it contains", Counted::Items.noun(limit))
            })
    }

    fn follow(&mut self, id: Id, value: &Value) -> Option<Evaluated> {
        let key = (id, std::ptr::from_ref(value), self.scope.clone());
        // A miss is followed again for its complaints, of which there are few.
        if let Some(known) = self.followed.get(&key).filter(|known| known.is_some() || self.place.is_none()) {
            return known.clone();
        }
        // This ends a circle of references.
        self.followed.insert(key.clone(), Some(Vec::new()));
        let evaluated = self.apply(id, value);
        self.followed.insert(key, evaluated.clone());
        evaluated
    }

    /// How many of the branches fit. The count may stop at `enough`.
    fn fitting(&mut self, ids: &[Id], value: &Value, evaluated: &mut Evaluated, enough: usize) -> usize {
        let enough = if evaluated.is_empty() { enough } else { ids.len() };
        ids.iter().filter(|id| merge(evaluated, self.attempt(**id, value))).take(enough).count()
    }

    /// Applies a schema that the value need not fit.
    fn attempt(&mut self, id: Id, value: &Value) -> Option<Evaluated> {
        let place = self.place.take();
        let evaluated = self.apply(id, value);
        self.place = place;
        evaluated
    }

    fn descend(&mut self, id: Id, step: &dyn Display, value: &Value) -> bool {
        let within =
            |place: &String| format!("{place}/{}", start_of(&step.to_string()).replace('~', "~0").replace('/', "~1"));
        let inner = self.place.as_ref().map(within);
        let outer = mem::replace(&mut self.place, inner);
        let fits = self.apply(id, value).is_some();
        self.place = outer;
        fits
    }

    /// It goes on after a miss only while there is room for more complaints.
    fn all<T>(&mut self, parts: impl IntoIterator<Item = T>, mut test: impl FnMut(&mut Self, T) -> bool) -> bool {
        let mut fits = true;
        for part in parts {
            fits &= test(self, part);
            if !fits && (self.place.is_none() || self.complaints.len() >= MAX_COMPLAINTS) {
                break;
            }
        }
        fits
    }

    /// Always gives `false`.
    fn complain(&mut self, complaint: impl Fn() -> String) -> bool {
        match self.place.as_deref() {
            Some("") => self.complaints.push(complaint()),
            Some(place) => self.complaints.push(format!("{place}: {}", complaint())),
            None => {}
        }
        false
    }

    /// If only one branch is for such a value, as with an optional number, what that one misses says the most.
    fn complain_of_branches(&mut self, ids: &[Id], value: &Value) -> bool {
        let mut meant = ids.iter().filter(|id| self.place.is_some() && self.is_for(**id, value));
        if let (Some(&only), None) = (meant.next(), meant.next())
            && self.apply(only, value).is_none()
        {
            return false;
        }
        self.complain(|| "value fits none of the forms that it may have".into())
    }

    /// Whether the value has the branch's type, and the properties that are fixed in it.
    fn is_for(&self, id: Id, value: &Value) -> bool {
        self.rules_behind(id).all(|rule| match rule {
            Rule::Assert(assertion @ (Assertion::Types(_) | Assertion::Never)) => assertion.holds(value),
            Rule::Properties { named, .. } => named.iter().all(|(name, id)| {
                self.rules_behind(*id).all(|rule| match (rule, value.get(name)) {
                    (Rule::Assert(fixed @ Assertion::Choices { identities, .. }), Some(value))
                        if identities.len() == 1 =>
                    {
                        fixed.holds(value)
                    }
                    _ => true,
                })
            }),
            _ => true,
        })
    }

    /// Those of a node, and of what it refers to.
    fn rules_behind(&self, id: Id) -> impl Iterator<Item = &'a Rule> + use<'a> {
        let nodes = &self.validator.nodes;
        let referred = move |id: &Id| {
            nodes[*id]
                .rules
                .iter()
                .find_map(|rule| if let Rule::Reference { target, .. } = rule { Some(*target) } else { None })
        };
        std::iter::successors(Some(id), referred).take(MAX_HOPS).flat_map(move |id| &nodes[id].rules)
    }
}

/// Whether the value did fit.
fn merge(evaluated: &mut Evaluated, more: Option<Evaluated>) -> bool {
    evaluated.iter_mut().zip(more.iter().flatten()).for_each(|(all, more)| *all |= more);
    more.is_some()
}

fn start_of(name: &str) -> &str {
    &name[..name.floor_char_boundary(128)]
}
