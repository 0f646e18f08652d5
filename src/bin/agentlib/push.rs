//! `push`.

use std::fmt::Display;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentlib::push::{DeviceKey, PAYLOAD_KEY, Push, PushError, PushKey, PushTrust, VerifiedPush};
use agentlib::store::Store;
use agentlib::{BoxError, PushPayload, RunStatus, Runner, ToolResult, Value, json};

use crate::args::{Global, MakePush, OpenPush, PushCommand};
use crate::failure::{Failure, Status};
use crate::output::Output;
use crate::remembered::Remembered;
use crate::{input, setup};

/// In the data folder.
const DEVICE_KEY_FILE: &str = "device.key";

pub(crate) async fn run(global: &Global, command: PushCommand, output: &mut Output) -> Result<Status, Failure> {
    match command {
        PushCommand::Keygen { file } => keygen(&file, output).map(|()| Status::Finished),
        PushCommand::DeviceKey => device_key(global, output).map(|()| Status::Finished),
        PushCommand::Make(arguments) => make(*arguments, output).map(|()| Status::Finished),
        PushCommand::Open(arguments) => open(global, &arguments, output).await,
        PushCommand::CatchUp(arguments) => catch_up(global, &arguments, output).await,
    }
}

fn keygen(path: &Path, output: &mut Output) -> Result<(), Failure> {
    let key = PushKey::generate()?;
    let written = for_owner().create_new(true).open(path).and_then(|mut file| writeln!(file, "{}", key.reveal()));
    if written.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        let public = read_key(path).map(|key| format!(", with the public key {}", key.public())).unwrap_or_default();
        return Err(Failure::at(path)(format!("it exists already{public}; name another file for a new key")));
    }
    written.map_err(Failure::at(path))?;
    output.note(&format!("The secret key is in {}. This is its public key:", path.display()));
    Ok(output.item(
        json!({"public_key": key.public().to_string(), "file": path.to_string_lossy()}),
        key.public().to_string(),
    )?)
}

fn device_key(global: &Global, output: &mut Output) -> Result<(), Failure> {
    let folder = setup::data_dir(global)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).map_err(Failure::at(&folder))?;
    let path = folder.join(DEVICE_KEY_FILE);
    let key = match read_device_key(&path)? {
        Some(key) => key,
        None => make_device_key(&path)?,
    };
    Ok(output.item(json!({"device_key": key.public().to_string()}), key.public().to_string())?)
}

/// Two first uses at once must agree on one key, and it must be on the disk before its public half is out.
fn make_device_key(path: &Path) -> Result<DeviceKey, Failure> {
    let mut file = for_owner().create(true).truncate(false).open(path).map_err(Failure::at(path))?;
    fs4::FileExt::lock(&file).map_err(Failure::at(path))?;
    if let Some(key) = read_device_key(path)? {
        return Ok(key);
    }
    let key = DeviceKey::generate()?;
    if let Err(error) = file.write_all(format!("{}\n", key.reveal()).as_bytes()).and_then(|()| file.sync_all()) {
        file.set_len(0).ok();
        return Err(Failure::at(path)(error));
    }
    #[cfg(unix)]
    File::open(path.with_file_name(".")).and_then(|folder| folder.sync_all()).ok();
    Ok(key)
}

/// An empty file is one whose key was never written.
fn read_device_key(path: &Path) -> Result<Option<DeviceKey>, Failure> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Ok(file) if file.len() == 0 => return Ok(None),
        _ => {}
    }
    let advice = "restore the file, or remove it and give the backend a new `agentlib push device-key`";
    input::read_text(path)?.parse().map(Some).map_err(|error| input::wrong(path, format!("{error}; {advice}")))
}

/// Options to write a file that only its owner can read.
fn for_owner() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

fn read_key(path: &Path) -> Result<PushKey, Failure> {
    let advice = "give the file that `agentlib push keygen` wrote";
    input::read_text(path)?.parse().map_err(|error| input::wrong(path, format!("{error}; {advice}")))
}

fn make(arguments: MakePush, output: &mut Output) -> Result<(), Failure> {
    let key = read_key(&arguments.key)?;
    let run = arguments.run_id.unwrap_or_default();
    let push = match (arguments.checkpoint, arguments.result.as_slice()) {
        (Some(path), _) => Push::checkpoint(&input::read_run(&path)?)?,
        (None, [call, result]) => Push::result(run, ToolResult::ok(call, result)),
        (None, _) => Push::message(run, arguments.message.unwrap_or_default()),
    };
    let push = if arguments.readable { push.readable() } else { arguments.to.into_iter().fold(push, Push::to) };
    let push = if arguments.urgent { push.urgent() } else { push };
    let signed = push.expires_in(Duration::from_secs(arguments.expires_in)).sign(&key, &arguments.channel.audience)?;
    if let Some(attachment) = &signed.attachment {
        let folder = &arguments.channel.attachments;
        let path = folder.join(&attachment.location);
        fs::create_dir_all(folder).and_then(|()| fs::write(&path, &attachment.content)).map_err(Failure::at(&path))?;
        output.note(&format!("The content does not fit in a push, and is in {}.", path.display()));
    }
    if arguments.fcm {
        let mut request = signed.to_fcm();
        match arguments.token.map(|token| ("token", token)).or(arguments.fid.map(|id| ("fid", id))) {
            Some((field, device)) => request["message"][field] = device.into(),
            None => output.note("FCM needs the device in the message; --token or --fid puts it there."),
        }
        return Ok(output.raw(&request.to_string())?);
    }
    let headers = signed.apns_headers().into_iter().chain(arguments.topic.map(|topic| ("apns-topic", topic)));
    let lines: String = headers.map(|(name, value)| format!("{name}: {value}\n")).collect();
    match &arguments.headers {
        Some(path) => fs::write(path, lines).map_err(Failure::at(path))?,
        None => {
            output.note(&format!("APNs needs these headers, which --headers writes to a file:\n{}", lines.trim_end()))
        }
    }
    Ok(output.raw(&signed.to_apns().to_string())?)
}

async fn open(global: &Global, arguments: &OpenPush, output: &mut Output) -> Result<Status, Failure> {
    let file = &arguments.file;
    let wrong =
        |problem: &dyn Display| input::wrong(file, format!("{problem}; give the output of `agentlib push make`"));
    let notification = serde_json::from_str(&input::read_text(file)?).map_err(|error| wrong(&error))?;
    let payload = PushPayload::try_parse(&notification).ok_or_else(|| wrong(&"it holds nothing for agentlib"))?;
    let trust = trust(global, arguments)?;
    let push = payload.verify(&trust).map_err(refusal)?;
    apply(global, arguments, trust, (&payload, &push), output).await
}

/// One push that fails does not hold up the others.
async fn catch_up(global: &Global, arguments: &OpenPush, output: &mut Output) -> Result<Status, Failure> {
    let (text, trust, store) = (input::read_text(&arguments.file)?, trust(global, arguments)?, setup::store(global)?);
    let (mut statuses, values) = (Vec::new(), serde_json::Deserializer::from_str(&text).into_iter());
    let values = values.collect::<Result<Vec<Value>, _>>().unwrap_or_else(|_| {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.map(|line| serde_json::from_str(line).unwrap_or_else(|_| line.into())).collect()
    });
    for item in values.iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)) {
        let applying = async {
            let payload = PushPayload::try_parse(item).or_else(|| PushPayload::try_parse(&json!({PAYLOAD_KEY: item})));
            let payload = payload.ok_or(PushError::Malformed)?;
            let push = match payload.verify(&trust) {
                Err(PushError::Expired) => return Ok(None),
                verified => verified.map_err(refusal)?,
            };
            if store.knows_push(&push.id)? && store.inbox(&push.run)?.iter().all(|mail| mail.id != push.id) {
                return Ok(None);
            }
            apply(global, arguments, trust.clone(), (&payload, &push), output).await.map(Some)
        };
        statuses.extend(applying.await.unwrap_or_else(|failure| Some(output.failure(&failure))));
    }
    if statuses.is_empty() {
        output.note("No push was missed.");
    }
    let worst = [Status::Usage, Status::Failed, Status::Paused].into_iter().find(|status| statuses.contains(status));
    Ok(worst.unwrap_or(Status::Finished))
}

fn trust(global: &Global, arguments: &OpenPush) -> Result<PushTrust, Failure> {
    let attachments = arguments.channel.attachments.clone();
    let trust = PushTrust::new(arguments.key, &arguments.channel.audience)
        .fetch(move |location| read_attachment(attachments.clone(), location));
    let device_key = read_device_key(&setup::data_dir(global)?.join(DEVICE_KEY_FILE))?;
    Ok(device_key.into_iter().fold(trust, PushTrust::device_key))
}

fn refusal(error: PushError) -> Failure {
    match error {
        PushError::NoDeviceKey => Failure::failed(
            "the push is sealed for another device, as this data folder has no device key; \
             give the --data-dir in which `agentlib push device-key` was run",
        ),
        error => error.into(),
    }
}

async fn apply(
    global: &Global,
    arguments: &OpenPush,
    trust: PushTrust,
    (payload, push): (&PushPayload, &VerifiedPush),
    output: &mut Output,
) -> Result<Status, Failure> {
    if arguments.check {
        output.item(push, format!("A sound push ({}) for the run {}.", push.kind, push.run))?;
        return Ok(Status::Finished);
    }

    let store = setup::store(global)?;
    let flags = Remembered::read(global, &store, &push.run)?.complete(arguments.flags.clone())?;
    let config = setup::config(global, &flags, &store).await?.0.push(trust);
    // A new run may be killed at its work. A known one keeps its flags until the push has been accepted.
    if store.runs()?.iter().all(|run| run.id != push.run) {
        Remembered::of(global, &flags).write(&store, &push.run)?;
    }
    let Some(runner) =
        Runner::resume_from_push(payload, config, Duration::from_secs(arguments.deadline.into())).await?
    else {
        output.item(
            json!({"type": "push_stored", "run": push.run}),
            "The push is stored, and takes effect when its run is next opened.",
        )?;
        return Ok(Status::Paused);
    };
    Remembered::of(global, &flags).write(&store, &push.run)?;
    let mut events = runner.events().await?;
    let mut status = if matches!(runner.status(), RunStatus::Working | RunStatus::Paused) {
        Status::Paused
    } else {
        Status::Finished
    };
    runner.close().await?;
    while let Some(event) = events.next().await {
        output.event(&push.run, &event)?;
        status = Status::after(&event).filter(|ended| *ended == Status::Failed).unwrap_or(status);
    }
    Ok(status)
}

async fn read_attachment(folder: PathBuf, location: String) -> Result<Vec<u8>, BoxError> {
    let path = folder.join(Path::new(&location).file_name().unwrap_or_default());
    Ok(fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?)
}
