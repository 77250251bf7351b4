//! Errors and warnings, with the place in the file and what to do.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use ralph_core::text;
use ralph_runner::{Error, Faults};

use crate::output::{cyan, red, yellow};

/// More than this many faults in one file are only counted.
const SHOWN: usize = 50;

pub fn show(error: &Error) {
    match error {
        Error::Input(faults) => show_faults(faults, Level::ERROR),
        Error::Refused { message, help } => complain!("{} {message}\n {} {help}", red("error:"), cyan("help:")),
        other => complain!("{} {other}", red("error:")),
    }
}

pub fn warn(faults: &Faults) {
    show_faults(faults, Level::WARNING);
}

fn show_faults(file: &Faults, level: Level) {
    // Of the same length, so that the spans hold.
    let source = file.text.replace("\r\n", " \n").replace('\r', "\n");
    let path = text::one_line(&file.path);
    for fault in file.faults.iter().take(SHOWN) {
        let message = text::one_line(&fault.message);
        let mut group = Group::with_title(level.clone().primary_title(if fault.span.is_some() {
            message
        } else {
            format!("{path}: {message}")
        }));
        if let Some(span) = &fault.span {
            let start = source.floor_char_boundary(span.start);
            let (line, end) = (text::line_start(&source, start), text::line_end(&source, start));
            let span = start - line..source.floor_char_boundary(span.end.clamp(start, end)) - line;
            let snippet = Snippet::source(&source[line..end]).path(&path).line_start(text::line_number(&source, start));
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
        }
        let report =
            Renderer::plain().render(&[group.elements(fault.help.as_deref().map(|help| Level::HELP.message(help)))]);
        let (word, rest) = report.split_once(' ').unwrap_or_default();
        complain!("{} {rest}", if level == Level::ERROR { red(word) } else { yellow(word) });
    }
    if let Some(more @ 1..) = file.faults.len().checked_sub(SHOWN) {
        complain!("… and {more} more in {path}");
    }
}
