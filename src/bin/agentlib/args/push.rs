//! The flags of `push`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand};

use super::RunFlags;

#[derive(Subcommand)]
pub(crate) enum PushCommand {
    /// Write a new secret key to a file, and print its public key
    Keygen {
        /// It must not exist yet
        #[arg(default_value = "agentlib-push.key")]
        file: PathBuf,
    },
    /// Print the public key that pushes for this data folder are sealed to; its secret is made on first use
    DeviceKey,
    /// Seal and sign a push, and print the notification
    Make(Box<MakePush>),
    /// Check a notification and apply it; `-` reads standard input
    Open(Box<OpenPush>),
    /// Apply those of a backend's pending pushes that have not come; the file lists them, one to a line or as JSON
    CatchUp(Box<OpenPush>),
}

#[derive(Args)]
#[command(group = ArgGroup::new("reader").required(true))]
pub(crate) struct MakePush {
    /// The secret key's file
    #[arg(long, value_name = "FILE")]
    pub(crate) key: PathBuf,
    /// Seal it for the device on which `push device-key` printed this
    #[arg(long, value_name = "DEVICE_KEY", group = "reader")]
    pub(crate) to: Option<agentlib::push::DevicePublicKey>,
    /// Do not seal it, and so let the push service read it
    #[arg(long, group = "reader")]
    pub(crate) readable: bool,
    /// The run that a message or a result is for
    #[arg(long, value_name = "ID", required_unless_present = "checkpoint")]
    pub(crate) run_id: Option<String>,
    /// Send this message, and start the run if need be
    #[arg(long, value_name = "TEXT", group = "content", required_unless_present_any = ["result", "checkpoint"])]
    pub(crate) message: Option<String>,
    /// Supply a deferred call's result
    #[arg(long, num_args = 2, value_names = ["CALL", "OUTPUT"], group = "content")]
    pub(crate) result: Vec<String>,
    /// Send the run that `runs export` wrote to this file
    #[arg(long, value_name = "FILE", group = "content")]
    pub(crate) checkpoint: Option<PathBuf>,
    /// How long it is good for
    #[arg(long, value_name = "SECONDS", default_value_t = 86_400)]
    pub(crate) expires_in: u64,
    /// Print an FCM message, and not an APNs one
    #[arg(long)]
    pub(crate) fcm: bool,
    /// The device's registration token, which FCM needs in the message
    #[arg(long, value_name = "TOKEN", requires = "fcm")]
    pub(crate) token: Option<String>,
    /// Its Firebase installation id, in place of the token
    #[arg(long, value_name = "ID", requires = "fcm", conflicts_with = "token")]
    pub(crate) fid: Option<String>,
    /// Have FCM wake an Android phone that dozes; only for a push that leads to a notification
    #[arg(long, requires = "fcm")]
    pub(crate) urgent: bool,
    /// Write the headers that APNs needs to this file, as `curl -H @FILE` reads them
    #[arg(long, value_name = "FILE", conflicts_with = "fcm")]
    pub(crate) headers: Option<PathBuf>,
    /// The app's bundle id, which APNs needs among the headers
    #[arg(long, value_name = "BUNDLE_ID", conflicts_with = "fcm", value_parser = bundle_id)]
    pub(crate) topic: Option<String>,
    #[command(flatten)]
    pub(crate) channel: Channel,
}

#[derive(Args)]
pub(crate) struct OpenPush {
    /// What `push make` printed
    pub(crate) file: PathBuf,
    /// The public key to trust, as `push keygen` printed it
    #[arg(long, value_name = "KEY")]
    pub(crate) key: agentlib::push::PublicKey,
    /// Only check and describe it
    #[arg(long)]
    pub(crate) check: bool,
    /// Suspend the run after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    pub(crate) deadline: u32,
    #[command(flatten)]
    pub(crate) channel: Channel,
    #[command(flatten)]
    pub(crate) flags: RunFlags,
}

/// What both ends of a push must agree on.
#[derive(Args)]
pub(crate) struct Channel {
    /// The user or device that it is for
    #[arg(long, value_name = "NAME", default_value = "agentlib")]
    pub(crate) audience: String,
    /// The folder for content that does not fit in a push
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub(crate) attachments: PathBuf,
}

fn bundle_id(text: &str) -> Result<String, &'static str> {
    let is_sound = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
    is_sound.then(|| text.into()).ok_or("a bundle id has only letters, digits, hyphens and dots")
}
