//! Finds the skills in a mount.

use std::collections::VecDeque;

use agentlib_core::vfs::{Mount, Node, Stat, text};
use unicode_normalization::UnicodeNormalization;

use super::front_matter::{FrontMatter, split};

const FILE_NAMES: [&str; 2] = ["SKILL.md", "skill.md"];
/// What macOS and Windows leave in folders.
const LITTER: [&str; 3] = ["__MACOSX", "Thumbs.db", "desktop.ini"];
const MAX_SKILLS: usize = 256;
const MAX_FILE_BYTES: u64 = 256 << 10;
/// The format's own limits.
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
/// So many of a skill's other files are named to the model. The rest can be read all the same.
const MAX_LISTED: usize = 30;
/// Links can make folders contain themselves.
const MAX_VISITED: usize = 500;

pub(super) struct Skill {
    pub(super) name: String,
    pub(super) description: String,
    /// Its folder's name, and that of the file with its instructions.
    pub(super) folder: String,
    pub(super) file: &'static str,
    /// Relative to its folder, the shallowest first.
    pub(super) others: Vec<String>,
}

/// The skills by the names of their folders, and each problem after its path in `shown`.
pub(super) fn scan(mount: &dyn Mount, shown: &str) -> (Vec<Skill>, Vec<String>) {
    let (mut skills, mut problems) = (Vec::<Skill>::new(), Vec::new());
    let folders = visible(mount, "/").unwrap_or_else(|problem| {
        problems.push(format!("{shown}: {problem}"));
        Vec::new()
    });
    if folders.iter().any(|name| FILE_NAMES.contains(&&**name)) {
        return (skills, vec![format!("{shown}: it is a skill itself; give the folder that holds it")]);
    }
    for folder in folders {
        if skills.len() == MAX_SKILLS {
            problems.push(format!("{shown}/{folder}: it and all after it are left out, beyond {MAX_SKILLS} skills"));
            break;
        }
        if matches!(mount.stat(&format!("/{folder}")), Ok(Some(Stat::File(_)))) {
            continue;
        }
        let exists = |file: &&str| mount.stat(&format!("/{folder}/{file}")).is_ok_and(|stat| stat.is_some());
        let file = FILE_NAMES.into_iter().find(exists).unwrap_or(FILE_NAMES[0]);
        let mut report = |problem: String| problems.push(format!("{shown}/{folder}/{file}: {problem}"));
        match read(mount, &folder, file, &skills) {
            Ok(mut skill) => {
                skill.blemishes().into_iter().for_each(|problem| report(format!("{problem}, but it is used")));
                skill.description = skill.description.chars().take(MAX_DESCRIPTION_CHARS).collect();
                skills.push(skill);
            }
            Err(problem) => report(problem),
        }
    }
    (skills, problems)
}

fn read(mount: &dyn Mount, folder: &str, file: &'static str, earlier: &[Skill]) -> Result<Skill, String> {
    let path = format!("/{folder}/{file}");
    if matches!(mount.stat(&path), Ok(Some(Stat::File(bytes))) if bytes > MAX_FILE_BYTES) {
        return Err(format!("it is over {} KiB; move some of it to other files", MAX_FILE_BYTES >> 10));
    }
    let Some(Node::File(bytes)) = mount.read(&path).map_err(|error| error.to_string())? else {
        return Err("there is no such file".into());
    };
    let text = text::with_newlines(text::from_bytes(&bytes).map_err(|error| error.to_string())?);
    let FrontMatter { name, description } = FrontMatter::parse(split(&text)?.0)?;
    if name.is_empty() || description.is_empty() {
        return Err(format!("its front matter has no {}", if name.is_empty() { "name" } else { "description" }));
    }
    if name.chars().count() > MAX_NAME_CHARS {
        return Err(format!("its name is over {MAX_NAME_CHARS} characters"));
    }
    if let Some(first) = earlier.iter().find(|skill| skill.name == name) {
        return Err(format!("the skill in {} is named {name:?} already", first.folder));
    }
    Ok(Skill { name, description, others: other_files(mount, folder, file), folder: folder.into(), file })
}

impl Skill {
    /// What the format forbids, but does no harm.
    fn blemishes(&self) -> Vec<String> {
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase());
        let checks = [
            (self.name.split('-').all(is_word), "its name is not lower-case words with hyphens between".into()),
            (self.name.chars().eq(self.folder.nfc()), format!("its name {:?} is not that of its folder", self.name)),
            (
                self.description.chars().count() <= MAX_DESCRIPTION_CHARS,
                format!("its description is cut to {MAX_DESCRIPTION_CHARS} characters"),
            ),
        ];
        checks.into_iter().filter_map(|(sound, problem)| (!sound).then_some(problem)).collect()
    }
}

fn other_files(mount: &dyn Mount, folder: &str, own: &str) -> Vec<String> {
    let (mut files, mut queue) = (Vec::new(), VecDeque::from([format!("/{folder}")]));
    for _ in 0..MAX_VISITED {
        let Some(path) = queue.pop_front().filter(|_| files.len() < MAX_LISTED) else { break };
        match mount.stat(&path) {
            Ok(Some(Stat::Folder)) => {
                queue.extend(visible(mount, &path).unwrap_or_default().iter().map(|name| format!("{path}/{name}")))
            }
            Ok(Some(Stat::File(_))) => {
                files.extend(path.get(folder.len() + 2..).filter(|file| *file != own).map(String::from))
            }
            _ => {}
        }
    }
    files
}

/// Sorted, so that the prompt is the same at each launch.
fn visible(mount: &dyn Mount, path: &str) -> Result<Vec<String>, String> {
    let mut names = mount.list(path).map_err(|error| error.to_string())?;
    names.retain(|name| !name.starts_with('.') && !LITTER.contains(&&**name));
    names.sort();
    Ok(names)
}
