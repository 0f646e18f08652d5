use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use agentlib_core::vfs::{MemoryMount, Mount};

use super::retention::{RECENT, forget_before};
use super::{Commit, Journal, Mail, RunInfo, Store, StoreError};
use crate::{lock, now_ms};

/// A store that lasts as long as the process. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Content>>);

#[derive(Debug, Default)]
struct Content {
    last_epoch: u64,
    runs: HashMap<String, Run>,
    /// Each push with its run, until it has taken effect.
    mail: Vec<(Option<String>, Mail)>,
    /// The latest expiry of any push that has been forgotten.
    floor_ms: Option<i64>,
    memories: HashMap<String, Arc<MemoryMount>>,
}

#[derive(Debug, Default)]
struct Run {
    epoch: u64,
    held: bool,
    journal: Journal,
    updated_ms: i64,
}

impl Store for MemoryStore {
    fn claim(&self, run: &str, take_over: bool) -> Result<u64, StoreError> {
        let Content { last_epoch, runs, .. } = &mut *lock(&self.0);
        let stored = runs.entry(run.into()).or_default();
        if stored.held && !take_over {
            return Err(StoreError::Owned(run.into()));
        }
        *last_epoch += 1;
        (stored.epoch, stored.held) = (*last_epoch, true);
        Ok(stored.epoch)
    }

    fn release(&self, run: &str, epoch: u64) {
        if let Some(stored) = lock(&self.0).runs.get_mut(run).filter(|stored| stored.epoch == epoch) {
            stored.held = false;
        }
    }

    fn commit(&self, run: &str, epoch: u64, commit: Commit) -> Result<(), StoreError> {
        let Content { runs, mail, .. } = &mut *lock(&self.0);
        let stored = runs
            .get_mut(run)
            .filter(|stored| stored.epoch == epoch)
            .ok_or_else(|| StoreError::Superseded(run.into()))?;
        if commit.replace {
            stored.journal.records.clear();
        }
        stored.journal.records.extend(commit.records);
        (stored.journal.draft, stored.held, stored.updated_ms) = (commit.draft, true, now_ms());
        for (waiting_for, mail) in mail.iter_mut().filter(|(_, mail)| commit.consumed.as_ref() == Some(&mail.id)) {
            (*waiting_for, mail.body) = (None, String::new());
        }
        Ok(())
    }

    fn read(&self, run: &str, from: u64) -> Result<Journal, StoreError> {
        let content = lock(&self.0);
        let Some(Run { journal, .. }) = content.runs.get(run) else { return Ok(Journal::default()) };
        let records = journal.records[journal.records.partition_point(|(seq, _)| *seq < from)..].to_vec();
        Ok(Journal { records, draft: journal.draft.clone() })
    }

    fn runs(&self) -> Result<Vec<RunInfo>, StoreError> {
        let content = lock(&self.0);
        let started = content.runs.iter().filter(|(_, run)| !run.journal.records.is_empty());
        let mut runs: Vec<_> = started.map(|(id, run)| RunInfo::new(id.clone(), run.updated_ms)).collect();
        runs.sort_by_key(|run| -run.updated_ms);
        Ok(runs)
    }

    fn delete(&self, run: &str) -> Result<(), StoreError> {
        let mut content = lock(&self.0);
        match content.runs.get(run).filter(|stored| !stored.journal.records.is_empty()) {
            None => return Err(StoreError::NoSuchRun(run.into())),
            Some(stored) if stored.held => return Err(StoreError::Owned(run.into())),
            Some(_) => content.runs.remove(run),
        };
        for (waiting_for, mail) in
            content.mail.iter_mut().filter(|(waiting_for, _)| waiting_for.as_deref() == Some(run))
        {
            (*waiting_for, mail.body) = (None, String::new());
        }
        Ok(())
    }

    fn deliver(&self, run: &str, mail: Mail) -> Result<bool, StoreError> {
        let mut content = lock(&self.0);
        if let Some((waiting_for, _)) = content.mail.iter().find(|(_, known)| known.id == mail.id) {
            return Ok(waiting_for.is_some());
        }
        if content.floor_ms >= Some(mail.expires_ms) {
            return Ok(false);
        }
        let Content { mail: known, floor_ms, .. } = &mut *content;
        known.push((Some(run.into()), mail));
        let soonest = known.iter().rev().take(RECENT).map(|(_, mail)| mail.expires_ms).min().unwrap_or(i64::MIN);
        let limit = forget_before(known.len(), soonest, now_ms());
        let forgotten = known.extract_if(.., |(_, mail)| mail.expires_ms < limit);
        *floor_ms = forgotten.map(|(_, mail)| mail.expires_ms).max().max(*floor_ms);
        Ok(true)
    }

    fn knows_push(&self, id: &str) -> Result<bool, StoreError> {
        Ok(lock(&self.0).mail.iter().any(|(_, mail)| mail.id == id))
    }

    fn inbox(&self, run: &str) -> Result<Vec<Mail>, StoreError> {
        let content = lock(&self.0);
        Ok(content
            .mail
            .iter()
            .filter(|(waiting_for, _)| waiting_for.as_deref() == Some(run))
            .map(|(_, mail)| mail.clone())
            .collect())
    }

    fn memory(&self, agent: &str) -> Result<Arc<dyn Mount>, StoreError> {
        Ok(lock(&self.0).memories.entry(agent.into()).or_default().clone())
    }

    fn wipe(&self) -> Result<(), StoreError> {
        let mut content = lock(&self.0);
        if content.runs.values().any(|run| run.held) {
            return Err(StoreError::InUse);
        }
        content.runs.clear();
        for (waiting_for, mail) in &mut content.mail {
            (*waiting_for, mail.body) = (None, String::new());
        }
        // A suspended Runner may still have one mounted.
        let emptied = content.memories.drain().try_for_each(|(_, memory)| super::empty(&*memory, ""));
        emptied.map_err(|error| StoreError::Io(error.to_string()))
    }

    fn is_durable(&self) -> bool {
        false
    }

    fn blocks(&self) -> bool {
        false
    }
}
