//! Whether a JSON or YAML task is done, and how to say otherwise in the file's own words.

use crate::Fault;
use crate::doc::{Entry, Node, Syntax};
use crate::plan::Mark;
use crate::plan::words::state as status_mark;
use crate::text::{self, Splice, same_key};

pub(super) const FLAGS: &[&str] =
    &["passes", "passed", "completed", "complete", "done", "passing", "implemented", "isDone", "isCompleted"];
pub(super) const STATUS: &[&str] = &["status", "state"];

/// The task's mark, and the splices that tick and untick it.
pub(super) fn read(item: &Node, writer: &Writer, warnings: &mut Vec<Fault>) -> Result<(Mark, [Vec<Splice>; 2]), Fault> {
    let mut flags = item.entries().iter().filter(|entry| FLAGS.iter().any(|key| same_key(key, &entry.key)));
    if let Some(again) = flags.next().and_then(|first| flags.find(|other| other.key == first.key)) {
        return Err(Fault::at(again.key_span.clone(), format!("`{}` is set twice", again.key)).help("remove one"));
    }
    let present = || FLAGS.iter().filter_map(|key| item.entry(&[key]));
    let flag = present().find(|entry| entry.node.flag().is_some()).or(present().next());
    // `"passes": "blocked"` is a status under another name.
    let in_words = flag.filter(|flag| flag.node.flag().is_none() && flag.node.text().and_then(status_mark).is_some());
    let status = item.entry(STATUS).filter(|entry| entry.node.text().is_some());
    let in_words = in_words.filter(|_| status.is_none());
    let status = status.or(in_words);
    let said = status.and_then(|entry| status_mark(entry.node.text()?));
    let unreadable = |entry: &Entry, help| {
        let message = format!("cannot tell from `{}` whether this task is done", entry.key);
        Fault::at(entry.node.span.clone(), message).help(help)
    };
    let mark = match (flag, flag.and_then(|entry| entry.node.flag()), status) {
        (_, Some(true), _) => Mark::Done,
        (_, Some(false), _) => said.filter(|mark| *mark != Mark::Done).unwrap_or(Mark::Open),
        (Some(flag), None, None) if flag.node.text().is_some() => return Err(unreadable(flag, "use true or false")),
        (_, None, Some(status)) => said.ok_or_else(|| unreadable(status, "use pending, done, blocked or skipped"))?,
        (_, None, None) => Mark::Open,
    };
    let is_set = |keys| item.get(keys).and_then(Node::flag) == Some(true);
    let mark = match mark {
        Mark::Open if is_set(&["skipped", "skip"]) => Mark::Skipped,
        Mark::Open if is_set(&["blocked"]) => Mark::Held,
        mark => mark,
    };
    if let (Some(flag), Some(status), Some(said)) = (flag, status, said)
        && writer.status_tracks_progress
        && (said == Mark::Done) != (mark == Mark::Done)
    {
        let message = format!("`{}` disagrees with `{}`, which decides", status.key, flag.key);
        warnings.push(Fault::at(status.node.span.clone(), message));
    }
    let flag = flag.filter(|flag| flag.node.flag().is_some() || status.is_none() || in_words.is_some());
    let status = status.filter(|_| in_words.is_none());
    let status = status.filter(|_| said.is_some() && (flag.is_none() || writer.status_tracks_progress));
    // Only the splices that change the mark are ever used.
    let splices = writer.set(item, flag, status, mark != Mark::Done);
    Ok((mark, if mark == Mark::Done { [vec![], splices] } else { [splices, vec![]] }))
}

/// Writes a task's state in the words that the file already uses.
pub(super) struct Writer<'t> {
    text: &'t str,
    syntax: Syntax,
    newline: &'static str,
    /// The file's key for "done", for tasks that lack one.
    flag_key: Option<&'t str>,
    done_word: Option<&'t str>,
    open_word: Option<&'t str>,
    /// False where `status` is the same on finished and open tasks, and so means something else.
    status_tracks_progress: bool,
}

impl<'t> Writer<'t> {
    pub(super) fn new(text: &'t str, syntax: Syntax, items: &[&'t Node]) -> Self {
        let word = |mark| {
            let is_plain = |word: &str| {
                let busy = ["progress", "fail", "review", "testing", "running"];
                !word.contains(['(', ':', ',', '—', '"', '\'', '#', '\n', '\\'])
                    && !word.contains(" - ")
                    && !busy.iter().any(|part| word.to_lowercase().contains(part))
            };
            let mut words = items.iter().filter_map(|item| item.text_of(STATUS));
            let mut seen = std::collections::HashSet::new();
            words.find(|word| seen.insert(*word) && status_mark(word) == Some(mark) && is_plain(word))
        };
        let done_word = word(Mark::Done);
        let any_flag_set = items.iter().any(|item| item.get(FLAGS).and_then(Node::flag) == Some(true));
        Self {
            text,
            syntax,
            newline: text::line_ending(text),
            flag_key: items.iter().find_map(|item| item.entry(FLAGS)).map(|entry| &*entry.key),
            done_word,
            open_word: word(Mark::Open),
            status_tracks_progress: done_word.is_some()
                || !any_flag_set && items.iter().all(|item| item.get(FLAGS).is_none()),
        }
    }

    fn set(&self, item: &Node, flag: Option<&Entry>, status: Option<&Entry>, done: bool) -> Vec<Splice> {
        let mut splices = Vec::new();
        if let Some(flag) = flag {
            let old = flag.node.text().unwrap_or_default();
            let pairs = [["no", "yes"], ["off", "on"], ["0", "1"]];
            let pair = pairs.into_iter().find(|pair| pair.iter().any(|word| word.eq_ignore_ascii_case(old)));
            splices.push(self.replace(
                item,
                flag,
                &in_case_of(old, pair.unwrap_or(["false", "true"])[usize::from(done)]),
            ));
        }
        if let Some(status) = status {
            splices.push(self.replace(item, status, &self.status_word(status.node.text().unwrap_or_default(), done)));
        }
        if splices.is_empty() {
            splices.push(match (self.flag_key, self.done_word.or(self.open_word)) {
                (None, Some(like)) if item.get(STATUS).is_none() => {
                    self.insert(item, "status", &self.quoted(&self.status_word(like, done)))
                }
                (Some(key), _) => self.insert(item, key, "true"),
                (None, _) => {
                    self.insert(item, if self.syntax == Syntax::Json { "passes" } else { "completed" }, "true")
                }
            });
        }
        splices
    }

    fn status_word(&self, like: &str, done: bool) -> String {
        let (own, usual) = if done { (self.done_word, "done") } else { (self.open_word, "pending") };
        own.map_or_else(|| in_case_of(like, usual), str::to_owned)
    }

    fn quoted(&self, word: &str) -> String {
        if self.syntax == Syntax::Json { format!("\"{word}\"") } else { word.to_owned() }
    }

    fn replace(&self, item: &Node, entry: &Entry, word: &str) -> Splice {
        if entry.inherited {
            return self.insert(item, &entry.key, word);
        }
        let span = entry.node.span.clone();
        match self.text[span.clone()].chars().next() {
            Some(quote @ ('"' | '\'')) => (span, format!("{quote}{word}{quote}")),
            Some(first) if first != ':' => (span, word.to_owned()),
            // An empty YAML value has no bytes of its own.
            _ => {
                let colon =
                    self.text[entry.key_span.end..].find(':').map_or(span.end, |at| entry.key_span.end + at + 1);
                (colon..colon, format!(" {word}"))
            }
        }
    }

    /// Adds a field before the item's last own key, where the layout to copy is known and no value has to be crossed.
    fn insert(&self, item: &Node, key: &str, value: &str) -> Splice {
        let own = item.entries().iter().rfind(|entry| !entry.inherited);
        let at = own.map_or(item.span.start, |entry| entry.key_span.start);
        let flow = self.text[item.span.start..].starts_with('{');
        // A minified file is one long line: look back no further than the item needs.
        let before = &self.text[if flow { item.span.start.min(at) } else { 0 }..at];
        let line = &before[text::line_start(before, before.len())..];
        let newline = self.newline;
        let separator = match flow {
            true if line.trim().is_empty() => format!(",{newline}{line}"),
            true => ", ".to_owned(),
            false => format!("{newline}{}", " ".repeat(line.chars().count())),
        };
        (at..at, format!("{}: {value}{separator}", self.quoted(key)))
    }
}

fn in_case_of(model: &str, word: &str) -> String {
    match model.chars().filter(|c| c.is_uppercase()).count() {
        0 => word.to_owned(),
        _ if model == model.to_uppercase() => word.to_uppercase(),
        _ => word[..1].to_uppercase() + &word[1..],
    }
}
