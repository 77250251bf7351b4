//! Tells the user that a run has finished, is blocked, waits for a limit or has failed. Each notice has its own thread.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use ralph_core::agent::ErrorClass;
use ralph_core::config::Notify;
use ralph_core::run::{Ending, Entry, Event, State};
use ralph_core::text;
use serde_json::{Value, json};

use crate::journal::RunFolder;
use crate::process::{Cancel, Process};
use crate::session::Message;
use crate::{disk, system};

const TIMEOUT: Duration = Duration::from_secs(30);
/// How long ralph stays for notices that are still on their way.
const LAST_CALL: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Notifier {
    config: Notify,
    root: PathBuf,
    run: RunFolder,
    warnings: Sender<Message>,
    /// Each thread holds a sender, and sends nothing.
    threads: (Sender<()>, Receiver<()>),
    /// One limit gives one notice, however often it is tried.
    is_limited: bool,
}

impl Notifier {
    pub fn new(config: Notify, root: PathBuf, run: RunFolder, warnings: Sender<Message>) -> Self {
        Self { config, root, run, warnings, threads: mpsc::channel(), is_limited: false }
    }

    pub fn consider(&mut self, entry: &Entry, state: &State) {
        self.is_limited &=
            !matches!(entry.event, Event::Proposed { .. } | Event::SentBack { .. } | Event::Judged { .. });
        let (kind, what) = match &entry.event {
            Event::Blocked { task, reason } => ("block", format!("{task} is blocked: {reason}")),
            Event::Waiting { until, agent, class: ErrorClass::UsageLimit }
                if !std::mem::replace(&mut self.is_limited, true) =>
            {
                (
                    "limit",
                    format!(
                        "{agent} has met its usage limit; waiting until {}",
                        until.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%a %R")
                    ),
                )
            }
            Event::RunEnded { ending }
                if !matches!(ending, Ending::Signal { number: 2 } | Ending::Stopped { now: true }) =>
            {
                (
                    if ending.exit_code() < 2 { "finish" } else { "failure" },
                    format!("the run has ended with {} of {} done: {ending}", state.plan.done(), state.plan.total()),
                )
            }
            _ => return,
        };
        let message = text::head(&text::printable(&format!("{}: {what}", state.start.branch)), 1500).into_owned();
        let mut event = json!(entry);
        (event["kind"], event["run"], event["message"]) =
            (kind.into(), self.run.name.as_str().into(), message.as_str().into());
        let process = |command| Process::new(command, &self.root, Some(TIMEOUT));
        if let Some(mut desktop) = self.config.desktop.then(|| system::desktop_notice(&message)).flatten().map(process)
        {
            desktop.env.insert(system::NOTICE.into(), Some(message.as_str().into()));
            self.send("desktop", move || desktop.output(&Cancel::default()).map(drop));
        }
        if let Some(command) = self.config.command.as_deref().map(system::shell).map(process) {
            let (stdin, event) =
                (self.run.logs().join(format!("notice-{}.json", entry.at.as_nanosecond())), event.clone());
            self.send("command", move || {
                disk::write(&stdin, format!("{event}\n")).map_err(|error| error.to_string())?;
                Process { stdin: Some(stdin), ..command }.output(&Cancel::default()).map(drop)
            });
        }
        if let Some(url) = self.config.webhook.clone() {
            self.send("webhook", move || post(&url, &message, event));
        }
    }

    fn send(&self, way: &'static str, deliver: impl FnOnce() -> Result<(), String> + Send + 'static) {
        let (warnings, alive) = (self.warnings.clone(), self.threads.0.clone());
        std::thread::spawn(move || {
            let warn = |why| {
                warnings.send(Message::Event(Event::warning(format!("the {way} notification failed: {why}")))).ok()
            };
            deliver().err().map(warn);
            drop(alive);
        });
    }

    pub fn finish(self) {
        let (alive, gone) = self.threads;
        drop(alive);
        gone.recv_timeout(LAST_CALL).ok();
    }
}

fn post(url: &str, message: &str, event: Value) -> Result<(), String> {
    let url = url
        .strip_prefix('$')
        .map_or(Ok(url.to_owned()), |name| std::env::var(name).map_err(|_| format!("{name} is not set")))?;
    // Slack reads `text` and Discord `content`; neither may take an agent's words for a mention.
    let for_slack = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let body = json!({"text": for_slack, "content": message, "allowed_mentions": {"parse": []}, "message": message, "event": event});
    let tls = ureq::tls::TlsConfig::builder();
    // The other provider needs a large C build, which every `cargo install` would pay for.
    #[allow(deprecated)]
    #[cfg(target_os = "linux")]
    let tls = tls.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    #[cfg(not(target_os = "linux"))]
    let tls = tls.provider(ureq::tls::TlsProvider::NativeTls);
    let agent = ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).tls_config(tls.build()).build().new_agent();
    // With these headers ntfy shows `message` rather than the whole body.
    let request =
        agent.post(&url).header("X-Template", "yes").header("X-Title", "ralph").header("X-Message", "{{.message}}");
    request
        .content_type("application/json")
        .send(body.to_string())
        .map(drop)
        .map_err(|error| error.to_string().replace(&url, "its address"))
}
