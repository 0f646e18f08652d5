//! Which files a model needs, at which commit and with which hashes.

use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::Hub;
use super::retry::{Fault, Retries};
use crate::convert::is_source_file;
use crate::job::Job;
use crate::pins::Pin;
use crate::spec::{ESCAPED_SLASH, Remote, is_gguf, stays_inside};
use crate::{CatalogueEntry, ModelsError, Quant, variants};

const MAX_LISTING_BYTES: usize = 8 << 20;
const MAX_LISTING_PAGES: usize = 20;
const WHOLE_WEIGHTS: &str = "model.safetensors";
const JOIN_ADVICE: &str = "name a whole file, or join the parts with llama-gguf-split --merge";

pub(crate) struct Plan {
    pub(super) repository: String,
    pub(super) commit: String,
    pub(super) files: Vec<RemoteFile>,
    /// The sizes and hashes are the catalogue's, and not the hub's own word.
    pub(super) is_pinned: bool,
}

impl Plan {
    /// The file's name, if the plan is one GGUF file that needs no conversion.
    pub(crate) fn gguf(&self) -> Option<&str> {
        self.files.first().map(|file| file.name.as_str()).filter(|name| is_gguf(name))
    }
}

#[derive(Clone)]
pub(super) struct RemoteFile {
    pub(super) name: String,
    pub(super) size: u64,
    /// In hexadecimal.
    pub(super) hash: String,
    /// The hash is Git's id of the file, which is all that the hub has for small files. Otherwise
    /// it is the SHA-256 of the content.
    pub(super) git_id: bool,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(default)]
    size: u64,
    oid: String,
    lfs: Option<Large>,
}

#[derive(Deserialize)]
struct Large {
    oid: String,
    size: u64,
}

impl Hub {
    pub(crate) fn plan(&self, remote: &Remote, quant: Option<Quant>, job: &Job) -> Result<Plan, ModelsError> {
        let (repository, file) = (remote.repository.as_str(), remote.file.as_deref());
        if let Some(part) = file.filter(|file| variants::is_split(file)) {
            return Err(ModelsError::Refused(format!("{part} is one part of a split model; {JOIN_ADVICE}")));
        }
        let pin =
            CatalogueEntry::of_repository(repository).filter(|_| remote.revision.is_none()).map(|entry| &entry.pin);
        let commit = match pin {
            Some(pin) => pin.commit.into(),
            None => self.commit_of(repository, remote.revision.as_deref().unwrap_or("main"), job)?,
        };
        if let Some(files) = pin.and_then(|pin| pinned_files(pin, file, quant)) {
            return Ok(Plan { repository: repository.into(), commit, files, is_pinned: true });
        }

        let listed = self.list(repository, &commit, job)?;
        let files = select(repository, &listed, file, quant).map_err(ModelsError::Refused)?;
        let pinned = pin.and_then(|pin| pinned_files(pin, Some(&files.first()?.name), quant));
        let pinned = pinned.filter(|files| files.iter().all(|file| is_gguf(&file.name)));
        Ok(Plan { repository: repository.into(), commit, is_pinned: pinned.is_some(), files: pinned.unwrap_or(files) })
    }

    fn commit_of(&self, repository: &str, revision: &str, job: &Job) -> Result<String, ModelsError> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }
        if revision.len() == 40 && hex::decode(revision).is_ok() {
            return Ok(revision.into());
        }
        let mut url = self.url(&format!("api/models/{repository}/revision"))?;
        if let Ok(mut path) = url.path_segments_mut() {
            path.push(&revision.replace(ESCAPED_SLASH, "/"));
        }
        let what = if revision == "main" { repository.into() } else { format!("{repository}@{revision}") };
        Ok(self.json::<Revision>(url, &what, job)?.0.sha)
    }

    fn list(&self, repository: &str, commit: &str, job: &Job) -> Result<Vec<RemoteFile>, ModelsError> {
        let mut url = self.url(&format!("api/models/{repository}/tree/{commit}"))?;
        url.set_query(Some("recursive=true"));
        let mut files = Vec::new();
        for _ in 0..MAX_LISTING_PAGES {
            let (page, next): (Vec<Listed>, _) = self.json(url, repository, job)?;
            for Listed { path, size, oid, lfs, .. } in page.into_iter().filter(|listed| listed.kind == "file") {
                let git_id = lfs.is_none();
                let (hash, size) = lfs.map_or((oid, size), |large| (large.oid, large.size));
                // Both become part of a path here.
                if stays_inside(&path) && matches!(hex::decode(&hash).map(|bytes| bytes.len()), Ok(20 | 32)) {
                    files.push(RemoteFile { name: path, size, hash: hash.to_lowercase(), git_id });
                }
            }
            let Some(next) = next else { return Ok(files) };
            url = next;
        }
        Err(ModelsError::Refused(format!("{repository} lists more than {MAX_LISTING_PAGES} pages of files")))
    }

    /// A page of the API, and the address of the next.
    fn json<T: DeserializeOwned>(&self, url: Url, what: &str, job: &Job) -> Result<(T, Option<Url>), ModelsError> {
        let mut retries = Retries::default();
        loop {
            match self.try_json(&url, what, job) {
                Ok(page) => return Ok(page),
                Err(fault) => retries.after(fault, job)?,
            }
        }
    }

    fn try_json<T: DeserializeOwned>(&self, url: &Url, what: &str, job: &Job) -> Result<(T, Option<Url>), Fault> {
        let unreadable = |cause: String| format!("cannot read the hub's listing of {what}: {cause}");
        let mut response = self.get(url.clone(), 0, what, job)?;
        let mut body = Vec::new();
        while let Some(chunk) = job.wait(response.body.next())? {
            body.extend(chunk.map_err(|error| ModelsError::Network(unreadable(error.to_string())))?);
            if body.len() > MAX_LISTING_BYTES {
                return Err(ModelsError::Refused(unreadable("it is over 8 MiB".into())).into());
            }
        }
        let page =
            serde_json::from_slice(&body).map_err(|error| ModelsError::Network(unreadable(error.to_string())))?;
        Ok((page, response.header("link").and_then(|links| next_page(url, links))))
    }
}

fn next_page(page: &Url, links: &str) -> Option<Url> {
    let is_next = |(_, rest): &(&str, &str)| rest.replace(['"', ' '], "").split([';', ',']).any(|it| it == "rel=next");
    let linked = page.join(links.split('<').filter_map(|link| link.split_once('>')).find(is_next)?.0).ok()?;
    // A mirror passes on the links of the hub behind it, which the device may not reach.
    let mut next = if linked.origin() == page.origin() { linked.clone() } else { page.clone() };
    next.set_query(linked.query());
    Some(next)
}

/// The `named` file, or the GGUF model at `quant`, or what a conversion reads. With no `quant`, any model will then do.
fn select(
    repository: &str,
    listed: &[RemoteFile],
    named: Option<&str>,
    quant: Option<Quant>,
) -> Result<Vec<RemoteFile>, String> {
    let sizes = || listed.iter().map(|file| (file.name.as_str(), file.size));
    let only = |name: &str| Some(vec![listed.iter().find(|file| file.name == name)?.clone()]);
    let models = variants::models(sizes());
    let (found, wanted) = match named {
        Some(name) => (only(name), name.to_owned()),
        None => {
            let any = || only(models.first().filter(|_| quant.is_none())?.0);
            let found = variants::choose(models.iter().copied(), quant).and_then(only);
            let kind = quant.map(|quant| format!("{quant} ")).unwrap_or_default();
            let wanted = format!("whole {kind}GGUF model, and no safetensors with config.json and tokenizer.json");
            (found.or_else(|| sources(listed)).or_else(any), wanted)
        }
    };
    found.ok_or_else(|| {
        let others: Vec<_> = models.iter().take(12).map(|(name, _)| *name).collect();
        let mut refusal = format!("{repository} has no {wanted}");
        if !others.is_empty() {
            refusal += &format!("; name one as hf:{repository}/FILE: {}", others.join(", "));
        }
        if let Some((part, _)) = sizes().find(|(name, _)| named.is_none() && is_gguf(name) && variants::is_split(name))
        {
            refusal += &format!("; files such as {part} are parts of a split model, so {JOIN_ADVICE}");
        }
        refusal
    })
}

/// What a conversion reads, with the configuration first and the weights last, so that a refusal costs little.
/// The other settings are checked with the tokenizer, so they come before it.
fn sources(listed: &[RemoteFile]) -> Option<Vec<RemoteFile>> {
    let has = |name: &str| listed.iter().any(|file| file.name == name);
    let is_weights = |file: &RemoteFile| file.name.ends_with(".safetensors");
    // Beside one whole file, others are the same weights again.
    let is_needed = |file: &&RemoteFile| !is_weights(file) || !has(WHOLE_WEIGHTS) || file.name == WHOLE_WEIGHTS;
    let mut files: Vec<_> =
        listed.iter().filter(|file| is_source_file(&file.name)).filter(is_needed).cloned().collect();
    files.sort_by_key(|file| (file.name != "config.json", is_weights(file), file.name == "tokenizer.json", file.size));
    (has("config.json") && has("tokenizer.json") && files.iter().any(is_weights)).then_some(files)
}

/// What is asked for, if the catalogue has its hashes.
fn pinned_files(pin: &Pin, file: Option<&str>, quant: Option<Quant>) -> Option<Vec<RemoteFile>> {
    let chosen = file.or_else(|| variants::choose(pin.files.iter().map(|&(name, size, _)| (name, size)), quant));
    let is_wanted =
        |name: &str| chosen.map_or_else(|| is_source_file(name), |chosen| name.eq_ignore_ascii_case(chosen));
    let files: Vec<_> = (pin.files.iter().filter(|(name, ..)| is_wanted(name)))
        .map(|&(name, size, hash)| RemoteFile { name: name.into(), size, hash: hash.into(), git_id: false })
        .collect();
    (!files.is_empty()).then_some(files)
}
