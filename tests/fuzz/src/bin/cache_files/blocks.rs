//! The tuned pass's files: what is restored is what was computed, whatever has happened to them.

use std::fs::File;
use std::os::unix::fs::FileExt;

use agentlib_core::decode::{CacheFiles, Token};
use half::f16;

use crate::kernels::{BLOCK, Team};
use crate::kv::KvCache;

/// A slot holds one half for each token, and then a seal: a lineage, a checksum, a count and tokens.
const DATA: usize = 2 * BLOCK;
const SEALED: usize = DATA + 40 + 4 * BLOCK;
const SLOT: u64 = 16 << 10;
/// A recurrent state of two pieces, the last of which is short.
const STATE: usize = DATA + 2;
/// The tokens that all prompts start with.
const START: usize = 70;

pub(crate) fn check(moves: &[u8]) {
    let paths = ["one.kv", "other.kv", "shared.kv"].map(crate::fresh);
    let (mut cache, mut forged) = (KvCache::new("model", 2, STATE), false);
    for &[kind, place, a, b] in moves.as_chunks().0.iter().take(24) {
        let (file, slot) = (usize::from(place % 4), u64::from(place / 4 % 8));
        match kind % 8 {
            0..=2 => {
                let fork = START + usize::from(a / 2);
                let wanted: Vec<Token> =
                    (0..usize::from(b)).map(|at| if at < fork { at as Token } else { kind.into() }).collect();
                let files = CacheFiles {
                    own: paths[..2].get(file).cloned(),
                    shared: (a % 2 == 1 && wanted.len() >= START).then(|| paths[2].clone()),
                    limit: (8 - slot) * SLOT,
                };
                turn(&mut cache, &files, &wanted, forged);
                if kind % 8 > 0 {
                    cache.release(&mut Team);
                }
            }
            3 => cache.truncate(a.into()),
            // Damage under a live cache, or after a kill.
            damage => {
                if kind & 8 == 0 {
                    cache = KvCache::new("model", 2, STATE);
                }
                let Ok(file) = File::options().read(true).write(true).open(&paths[file % 3]) else { continue };
                let mut bytes = [0; SEALED];
                file.read_exact_at(&mut bytes, slot * SLOT).ok();
                match damage {
                    4 => file.set_len(slot * SLOT + u64::from(a)).unwrap(),
                    5 => file.write_all_at(&bytes, u64::from(a % 8) * SLOT).unwrap(),
                    _ => {
                        bytes[usize::from(a) % SEALED] ^= b;
                        if damage == 7 {
                            forge_checksum(&mut bytes);
                            // Changed data, or changed tokens, can then no longer be told from sound ones.
                            forged = true;
                        }
                        file.write_all_at(&bytes, slot * SLOT).unwrap();
                    }
                }
            }
        }
    }
}

/// As the prefix cache does it.
fn turn(cache: &mut KvCache, files: &CacheFiles, wanted: &[Token], forged: bool) {
    cache.restore(files, wanted, &mut Team);
    if files.shared.is_some() && cache.tokens().len() < START {
        let shared = CacheFiles { own: files.shared.clone(), shared: None, limit: files.limit };
        cache.restore(&shared, &wanted[..START], &mut Team);
        feed(cache, &wanted[..START], forged);
        cache.release(&mut Team);
        cache.restore(files, wanted, &mut Team);
    }
    feed(cache, wanted, forged);
}

/// Checks what the cache has, and computes the rest. Each value is a hash of the tokens up to it.
fn feed(cache: &mut KvCache, wanted: &[Token], forged: bool) {
    cache.recheck();
    assert!(wanted.starts_with(cache.tokens()));
    let known = cache.tokens().len();
    let (mut view, mut hash) = (cache.open(wanted.len() - known).unwrap(), 0u16);
    for (at, token) in wanted.iter().enumerate() {
        hash = hash.wrapping_mul(31).wrapping_add(*token as u16 + 1);
        let found = match (at / BLOCK).checked_sub(view.full.len()) {
            Some(block) if at >= known => {
                view.open[block][at % BLOCK] = f16::from_bits(hash);
                continue;
            }
            Some(block) => view.open[block][at % BLOCK],
            None => view.full[at / BLOCK][at % BLOCK],
        };
        assert!(forged || found.to_bits() == hash, "token {at} of {known}");
    }
    cache.extend(&wanted[known..], &mut Team);

    let state_after = |count: usize| [crc32fast::hash(bytemuck::cast_slice(&wanted[..count])) as u8; STATE];
    for position in cache.states() {
        let mut state = [0; STATE];
        assert!(!cache.read_state(position, &mut state) || forged || state == state_after(position));
    }
    cache.retain_states(|position| position.is_multiple_of(2));
    if wanted.len().is_multiple_of(3) && cache.is_writing() && cache.has_room_for_state() {
        cache.store_state(&state_after(wanted.len()), &mut Team);
    }
}

fn forge_checksum(slot: &mut [u8; SEALED]) {
    let (data, seal) = slot.split_at_mut(DATA);
    let tokens = &seal[40..][..4 * usize::from(seal[36]).min(BLOCK)];
    let checksum = crc32fast::hash(&[&seal[..32], tokens, &*data].concat());
    seal[32..36].copy_from_slice(&checksum.to_le_bytes());
}
