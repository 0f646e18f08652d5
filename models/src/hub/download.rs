//! Resumable, verified downloads.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use futures_util::StreamExt;
use sha1::Sha1;
use sha2::Sha256;
use sha2::digest::DynDigest;

use super::Hub;
use super::plan::{Plan, RemoteFile};
use super::retry::{Fault, Retries};
use crate::convert::check_source_file;
use crate::error::AtPath;
use crate::job::{Job, check_length, check_space, land};
use crate::library::files_under;
use crate::{ModelsError, Stage};

impl Hub {
    /// Brings the plan's files into `folder`, which the caller has locked.
    pub(crate) fn fetch(&self, plan: &Plan, folder: &Path, job: &Job) -> Result<(), ModelsError> {
        // A partial file is named for its content, so one of an older revision is never resumed.
        let part_of = |file: &RemoteFile| format!("{}.{}.part", file.name, &file.hash[..12]);
        for name in files_under(folder)? {
            if name.ends_with(".part") && plan.files.iter().all(|file| part_of(file) != name) {
                fs::remove_file(folder.join(name)).at(folder)?;
            }
        }
        let length = |name: &str| folder.join(name).metadata().map_or(0, |metadata| metadata.len());
        let total = plan.files.iter().fold(0, |total: u64, file| total.saturating_add(file.size));
        let present: u64 = plan.files.iter().map(|file| length(&file.name).max(length(&part_of(file)))).sum();
        check_space(folder, total.saturating_sub(present))?;
        plan.files.iter().try_for_each(|file| check_length(&folder.join(&file.name), file.size))?;

        let mut before = 0;
        for remote in &plan.files {
            let report = |done| job.report(Stage::Download, before + done, total);
            let (path, part) = (folder.join(&remote.name), folder.join(part_of(remote)));
            fs::create_dir_all(path.parent().unwrap_or(folder)).at(folder)?;
            if path.exists() {
                fs::rename(&path, &part).at(&path)?;
            }
            let file = File::options().read(true).append(true).create(true).open(&part).at(&part)?;
            let mut download = Download {
                hub: self,
                plan,
                remote,
                part: &part,
                file,
                hasher: remote.hasher(),
                length: 0,
                job,
                report: &report,
            };
            let finished = download.complete();
            if finished.is_err() && download.length == 0 {
                fs::remove_file(&part).at(&part)?;
            }
            finished?;
            land(&download.file, &part, &path)?;
            check_source_file(folder, &remote.name)?;
            before += remote.size;
        }
        Ok(())
    }
}

struct Download<'a> {
    hub: &'a Hub,
    plan: &'a Plan,
    remote: &'a RemoteFile,
    part: &'a Path,
    file: File,
    /// Has taken the first `length` bytes, which is all that the file holds.
    hasher: Box<dyn DynDigest>,
    length: u64,
    job: &'a Job,
    report: &'a dyn Fn(u64) -> Result<(), ModelsError>,
}

impl Download<'_> {
    fn complete(&mut self) -> Result<(), ModelsError> {
        self.hash_existing()?;
        // A wrong hash may be the fault of what was here before, or of a file that changed midway.
        for _ in 0..2 {
            self.transfer_with_retries()?;
            if self.length == self.remote.size && hex::encode(self.hasher.finalize_reset()) == self.remote.hash {
                return Ok(());
            }
            self.restart()?;
        }
        if self.plan.is_pinned {
            return Err(self.not_the_pinned_file());
        }
        Err(ModelsError::Network(format!("{} does not match its checksum, so it was discarded", self.what())))
    }

    fn hash_existing(&mut self) -> Result<(), ModelsError> {
        let mut reader = BufReader::with_capacity(1 << 20, &self.file);
        while let bytes @ [_, ..] = reader.fill_buf().at(self.part)? {
            let count = bytes.len();
            self.hasher.update(bytes);
            reader.consume(count);
            self.length += count as u64;
            (self.report)(self.length.min(self.remote.size))?;
        }
        Ok(())
    }

    fn transfer_with_retries(&mut self) -> Result<(), ModelsError> {
        let (mut furthest, mut retries) = (self.length, Retries::default());
        while self.length < self.remote.size {
            match self.transfer() {
                Ok(()) => {}
                Err(Fault::Failed(ModelsError::Network(_))) if self.length > furthest => {
                    (furthest, retries) = (self.length, Retries::default());
                }
                Err(fault) => retries.after(fault, self.job)?,
            }
        }
        Ok(())
    }

    /// One request, which succeeds only if it brings the file to its full length.
    fn transfer(&mut self) -> Result<(), Fault> {
        let what = self.what();
        let broke = |cause: &str| {
            Fault::from(ModelsError::Network(format!(
                "the download of {what} broke off: {cause}; pull again to resume"
            )))
        };
        let url =
            self.hub.url(&format!("{}/resolve/{}/{}", self.plan.repository, self.plan.commit, self.remote.name))?;
        let mut response = self.hub.get(url, self.length, &what, self.job)?;
        let range = response.header("content-range").unwrap_or_default();
        if !(response.status == 206 && range.starts_with(&format!("bytes {}-", self.length))) {
            self.restart()?;
            if response.status != 200 {
                return Err(broke("the server sent the wrong range"));
            }
        }
        let rest = response.header("content-length").and_then(|length| length.parse::<u64>().ok());
        if self.plan.is_pinned && rest.is_some_and(|rest| response.status == 200 && rest != self.remote.size) {
            return Err(self.not_the_pinned_file().into());
        }
        while let Some(chunk) = self.job.wait(response.body.next())? {
            let chunk = chunk.map_err(|error| broke(&error.to_string()))?;
            if self.length + chunk.len() as u64 > self.remote.size {
                self.restart()?;
                return Err(broke("the server sent more than the listed size"));
            }
            self.file.write_all(&chunk).at(self.part)?;
            self.hasher.update(&chunk);
            self.length += chunk.len() as u64;
            (self.report)(self.length)?;
            if self.hub.metering.is_barred() {
                break;
            }
        }
        if self.length < self.remote.size { Err(broke("the file ended early")) } else { Ok(()) }
    }

    fn restart(&mut self) -> Result<(), ModelsError> {
        (self.hasher, self.length) = (self.remote.hasher(), 0);
        self.file.set_len(0).at(self.part)
    }

    fn not_the_pinned_file(&self) -> ModelsError {
        ModelsError::Refused(format!(
            "the hub's {} does not match the size and checksum that the catalogue pins, so it was discarded",
            self.what()
        ))
    }

    fn what(&self) -> String {
        format!("{}/{}", self.plan.repository, self.remote.name)
    }
}

impl RemoteFile {
    fn hasher(&self) -> Box<dyn DynDigest> {
        let mut hasher: Box<dyn DynDigest> =
            if self.hash.len() == 40 { Box::new(Sha1::default()) } else { Box::new(Sha256::default()) };
        if self.git_id {
            hasher.update(format!("blob {}\0", self.size).as_bytes());
        }
        hasher
    }
}
