//! A mutator for inputs of lines: the first holds any bytes, and each later one a JSON value.
//!
//! Changing bytes rarely leaves JSON that parses, so most mutations change values instead.

pub mod sandbox;

use fastrand::Rng;
use serde_json::{Value, json};

/// The first line, and the later ones that are text.
pub fn lines(input: &[u8]) -> (&[u8], impl Iterator<Item = &str>) {
    let mut lines = input.split(|byte| *byte == b'\n');
    (lines.next().unwrap_or_default(), lines.filter_map(|line| str::from_utf8(line).ok()))
}

/// For `fuzz_mutator!`.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let mut lines: Vec<Vec<u8>> = data[..size].split(|byte| *byte == b'\n').map(Vec::from).collect();
    let (one, other) = (random.usize(..lines.len()).max(1), random.usize(..lines.len()).max(1));
    match random.u8(..16) {
        _ if lines.len() < 2 => return libfuzzer_sys::fuzzer_mutate(data, size, max_size),
        0 => return libfuzzer_sys::fuzzer_mutate(data, size, max_size),
        1..=5 => {
            let length = lines[0].len().min(256);
            lines[0].resize(length + 16, 0);
            let length = libfuzzer_sys::fuzzer_mutate(&mut lines[0], length, length + 16);
            lines[0].truncate(length);
            lines[0].retain(|byte| *byte != b'\n');
        }
        6 => lines.truncate(one + 1),
        7 if one > 1 => drop(lines.remove(one)),
        8 => lines.insert(one + 1, lines[other].clone()),
        _ => {
            let (Ok(mut value), Ok(donor)) =
                (serde_json::from_slice(&lines[one]), serde_json::from_slice(&lines[other]))
            else {
                return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
            };
            change(&mut value, &donor, random);
            lines[one] = value.to_string().into();
        }
    }
    let mutant = lines.join(&b'\n');
    let length = mutant.len().min(max_size);
    data[..length].copy_from_slice(&mutant[..length]);
    length
}

/// Changes one place in `root`, perhaps to a part of `donor`.
fn change(root: &mut Value, donor: &Value, random: &mut Rng) {
    let pointer = random.choice(places(root, String::new())).unwrap_or_default();
    let (name, mut gifts) = (pointer.rsplit('/').next().unwrap_or_default(), places(donor, String::new()));
    // What goes by the same name most likely has the same type.
    if random.u8(..4) > 0 {
        gifts.retain(|gift| gift.ends_with(name));
    }
    let gift = random.choice(gifts).and_then(|gift| donor.pointer(&gift)).cloned().unwrap_or_default();
    let Some(place) = root.pointer_mut(&pointer) else { return };
    match (random.u8(..8), place) {
        (0 | 1, place) => *place = gift,
        (2, place) if name == "arguments" => *place = (0..random.u8(60..128)).fold(gift, |inner, _| json!([inner])),
        (_, Value::Bool(flag)) => *flag ^= true,
        (_, Value::Number(number)) => {
            let old = number.as_u64().unwrap_or(0);
            let edges = [old.wrapping_add(1), old.wrapping_sub(1), random.u64(..12), u32::MAX.into(), u64::MAX];
            *number = edges[random.usize(..edges.len())].into();
        }
        (_, Value::String(text)) => {
            let words = ["", "/0", "/..", "é", "idle", "model", "tools", "waiting", "parked", "user", "tool", "1.0"];
            text.truncate(text.floor_char_boundary(if random.bool() { 0 } else { random.usize(..=2 * text.len()) }));
            text.push_str(words[random.usize(..words.len())]);
        }
        (3 | 4, Value::Array(items)) if !items.is_empty() => drop(items.remove(random.usize(..items.len()))),
        (_, Value::Array(items)) => {
            let item = random.choice(items.iter().chain(gift.as_array().into_iter().flatten()).collect::<Vec<_>>());
            let item = item.cloned().unwrap_or_default();
            items.insert(random.usize(..=items.len()), item);
        }
        (_, Value::Object(fields)) => fields.extend(gift.as_object().cloned().unwrap_or_default()),
        (_, place) => *place = gift,
    }
}

/// The JSON pointers of `value`, which is at `pointer`, and of all within it.
fn places(value: &Value, pointer: String) -> Vec<String> {
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    let fields = value.as_object().into_iter().flatten();
    let fields = fields.map(|(name, field)| (name.replace('~', "~0").replace('/', "~1"), field));
    let inner = items.chain(fields).flat_map(|(name, inner)| places(inner, format!("{pointer}/{name}")));
    inner.chain([pointer.clone()]).collect()
}
