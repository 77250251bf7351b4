//! The headings, boxes and labelled lines of a Markdown text, less whatever is only quoted in it.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::doc::MAX_DEPTH;
use crate::plan::words;
use crate::{Fault, text};

/// The mark of a list item that has no box yet.
pub const BARE: char = '\0';

#[derive(Debug)]
pub struct Heading<'t> {
    pub level: usize,
    /// Less emphasis, and any emoji or numbering before the first word.
    pub title: &'t str,
    pub span: Range<usize>,
    /// Where the section ends, subsections included.
    pub end: usize,
}

#[derive(Debug)]
pub struct TaskBox<'t> {
    /// In its plainest spelling: `x` for `[X]` and `[✓]`, a space for `[]`.
    pub mark: char,
    /// Where the bytes between the brackets start, and how many they are.
    pub at: usize,
    pub width: usize,
    /// `- [ ]* Optional`
    pub optional: bool,
    pub title: &'t str,
    /// The title, with the lines on to which it is wrapped.
    pub words: Range<usize>,
    /// The item, with all that is nested in it.
    pub span: Range<usize>,
    /// Inside another box's item.
    pub nested: bool,
    /// Indented so far that CommonMark takes it for code.
    pub indented: bool,
}

/// A line such as `**Depends on:** US-001`.
#[derive(Debug)]
pub struct Field<'t> {
    pub label: &'t str,
    pub value: &'t str,
    /// Of the value.
    pub span: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Outline<'t> {
    pub headings: Vec<Heading<'t>>,
    pub boxes: Vec<TaskBox<'t>>,
    pub fields: Vec<Field<'t>>,
    /// What may have been meant as a box.
    pub doubts: Vec<Fault>,
    /// The first box that is nested beyond the limit.
    pub too_deep: Option<Range<usize>>,
    /// Whether boxes count in table rows, on `Status:` lines and in code spans.
    lenient: bool,
    /// Where list items count as boxes without having one.
    bare: Range<usize>,
}

impl<'t> Outline<'t> {
    pub fn of(text: &'t str) -> Self {
        Self::default().read(text)
    }

    fn read(mut self, text: &'t str) -> Self {
        let (hidden, indented) = self.read_blocks(text);
        self.read_lines(text, &hidden, &indented);
        self.read_heading_boxes(text);
        self
    }

    /// Beside ordinary boxes these would be a legend or a summary. With no others, they are the plan.
    pub fn take_unusual_boxes(&mut self, text: &'t str) {
        if self.boxes.is_empty() && (text.contains("[ ]") || text.contains("[x]") || text.contains("[X]")) {
            *self = Self { lenient: true, ..Self::default() }.read(text);
        }
    }

    /// `### [ ] Title` and `### Title [ ]` are boxes whose item is the section, unless a heading below has one too.
    fn read_heading_boxes(&mut self, text: &'t str) {
        let mut boxes: Vec<TaskBox> = Vec::new();
        for heading in &mut self.headings {
            let line = &text[heading.span.start..text::line_end(text, heading.span.start)];
            let leading = task_box(text, line.trim_start_matches(['#', '*', ' ', '\u{a0}']), true);
            let trailing = || {
                let (title, _) = heading.title.rsplit_once(" [")?;
                let found = task_box(text, &heading.title[title.len() + 1..], false)?;
                // After a colon or a dash the box is being talked about.
                (found.title.is_empty() && !title.trim_end().ends_with([':', '-', '=']))
                    .then_some(TaskBox { title, ..found })
            };
            let status = || {
                let own = heading.body();
                let field =
                    within(&self.fields, &own, |field| field.span.start).iter().find(|field| field.is(&["status"]))?;
                let is_own = !text[own.start..field.span.start].contains("\n#");
                let found = task_box(text, field.value, false).filter(|found| is_own && !found.title.contains('['))?;
                Some(TaskBox { title: heading.title, ..found })
            };
            let Some(found) = leading.or_else(trailing).or_else(|| self.lenient.then(status)?) else { continue };
            heading.title = heading_title(found.title);
            boxes.pop_if(|outer| outer.span.end > heading.span.start);
            let words = span_of(text, heading.title);
            boxes.push(TaskBox { title: heading.title, words, span: heading.whole(), ..found });
        }
        if !boxes.is_empty() {
            for found in &mut self.boxes {
                let next = boxes.get(boxes.partition_point(|outer| outer.span.end <= found.at));
                found.nested |= next.is_some_and(|outer| outer.span.start <= found.at);
            }
            self.boxes.append(&mut boxes);
            self.boxes.sort_by_key(|found| found.at);
        }
    }

    /// In a plan that is one Acceptance Criteria list, each item is a task, with a box or without.
    pub fn take_bare_criteria(&mut self, text: &'t str) {
        let lists: Vec<_> = self
            .headings
            .iter()
            .filter(|heading| heading.starts_with(&["acceptance criteria"]))
            .map(Heading::body)
            .collect();
        if let [list] = &lists[..]
            && self.boxes_in(list).len() == self.boxes.len()
        {
            *self = Self { bare: list.clone(), lenient: self.lenient, ..Self::default() }.read(text);
        }
    }

    /// Takes the headings and fences from CommonMark. Returns the ranges that hold no task, and the indented code.
    fn read_blocks(&mut self, text: &'t str) -> (Vec<Range<usize>>, Vec<Range<usize>>) {
        let (mut hidden, mut indented) = (Vec::new(), Vec::new());
        let mut open: Vec<usize> = Vec::new();
        // The parser ends a fence's lines at LF only, and knows no no-break space. Neither swap moves an offset.
        let mut source = std::borrow::Cow::from(text);
        if text::line_ending(text) == "\r" {
            source = source.replace('\r', "\n").into();
        }
        if text.contains('\u{a0}') {
            source = source.replace("#\u{a0}", "#  ").into();
        }
        let first_line = text.len() - text.trim_start().len();
        let front_matter = text[first_line..].strip_prefix("---").map(|rest| text.len() - rest.trim_start().len());
        for (event, span) in Parser::new_ext(&source, Options::empty()).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                    let block = text[span.clone()].trim_end();
                    if !block.ends_with(['`', '~']) && block.contains("[ ]") {
                        let fence = span.start..text::line_end(text, span.start);
                        self.doubts.push(Fault::at(fence, "the boxes after this fence, which is never closed"));
                    }
                    hidden.push(span);
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => indented.push(span),
                Event::Start(Tag::HtmlBlock) if text[span.clone()].trim_start().starts_with("<!--") => {
                    hidden.push(span)
                }
                Event::Start(Tag::Heading { level, .. }) => {
                    let mut lines = text::lines(&text[span.clone()]).map(|(_, line)| line);
                    let line = lines.next().unwrap_or_default();
                    // A rule under a paragraph, a bare box or front matter was not meant as an underline.
                    if !line.starts_with('#')
                        && (lines.count() > 1 || line.starts_with('[') || front_matter == Some(span.start))
                    {
                        continue;
                    }
                    let level = level as usize;
                    while let Some(closed) = open.pop_if(|at| self.headings[*at].level >= level) {
                        self.headings[closed].end = span.start;
                    }
                    open.push(self.headings.len());
                    let span = span.start..span.start + text[span].trim_end().len();
                    self.headings.push(Heading { level, title: heading_title(line), span, end: text.len() });
                }
                _ => {}
            }
        }
        (hidden, indented)
    }

    /// Boxes are read by line: CommonMark knows no `[~]`, `[!]` or box without a bullet.
    fn read_lines(&mut self, text: &'t str, hidden: &[Range<usize>], indented: &[Range<usize>]) {
        let covers = |ranges: &[Range<usize>], at: usize| {
            ranges.get(ranges.partition_point(|range| range.end <= at)).is_some_and(|range| range.start <= at)
        };
        // The boxes whose items are still open, with their indents.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let (mut after_blank, mut wraps) = (false, false);
        for (start, line) in text::lines(text) {
            let content = line.trim_start_matches([' ', '\t', '\u{a0}', '>']);
            let at = start + line.len() - content.len();
            if content.trim().is_empty() {
                after_blank = true;
                continue;
            }
            let indent = line[..at - start].chars().map(|c| if c == '\t' { 4 } else { 1 }).sum::<usize>();
            let is_hidden = covers(hidden, at);
            let item = strip_bullet(content);
            let is_bare = self.bare.contains(&at) && item.len() < content.len() && indent < 2;
            let has_bullet = item.len() < content.len();
            let bare = || TaskBox::new(BARE, span_of(text, &item[..0]), text, item);
            let found = task_box(text, item, has_bullet)
                .or_else(|| is_bare.then(bare))
                .or_else(|| self.lenient.then(|| unusual_box(text, item, has_bullet))?)
                .filter(|_| !is_hidden);
            if found.is_none() && has_bullet && !is_hidden && has_unknown_mark(item) {
                self.doubts.push(Fault::at(span_of(text, line), "a box whose mark ralph does not know"));
            }
            let continues = !after_blank
                && found.is_none()
                && item.len() == content.len()
                && !content.starts_with(['#', '-', '<', '`', '|']);
            // One space too many before a bullet is a slip, not nesting.
            while !continues && open.pop_if(|(_, outer)| indent <= *outer + usize::from(found.is_some())).is_some() {}
            let end = start + line.trim_end().len();
            if let Some(&(outermost, _)) = open.first() {
                self.boxes[outermost].span.end = end;
            }
            after_blank = false;
            let rest = found.as_ref().map_or(item, |found| found.title);
            wraps = found.is_some() || wraps && continues && !is_hidden && indent > 0;
            if let Some(found) = found {
                let (nested, indented) = (!open.is_empty(), covers(indented, at));
                open.push((self.boxes.len(), indent));
                if open.len() > MAX_DEPTH {
                    self.too_deep.get_or_insert(at..end);
                }
                self.boxes.push(TaskBox { span: start..end, nested, indented, ..found });
            } else if let Some(last) = self.boxes.last_mut().filter(|_| wraps) {
                last.words.end = end;
            }
            if !is_hidden {
                self.fields.extend(field(text, rest));
            }
        }
    }

    pub fn boxes_in(&self, range: &Range<usize>) -> &[TaskBox<'t>] {
        within(&self.boxes, range, |found| found.at)
    }

    pub fn fields_in(&self, range: &Range<usize>) -> &[Field<'t>] {
        within(&self.fields, range, |field| field.span.start.saturating_sub(1))
    }

    pub fn subheadings(&self, heading: &Heading) -> &[Heading<'t>] {
        within(&self.headings, &heading.body(), |heading| heading.span.start)
    }
}

impl<'t> TaskBox<'t> {
    fn new(mark: char, inside: Range<usize>, text: &str, title: &'t str) -> Self {
        let (at, width, title) = (inside.start, inside.len(), title.trim());
        let words = span_of(text, title);
        Self { mark, at, width, optional: false, title, words, span: inside, nested: false, indented: false }
    }

    /// The title, however many lines it takes.
    pub fn criterion(&self, text: &str) -> String {
        let words = &text[self.words.clone()];
        if words.len() == self.title.len() { words.to_owned() } else { text::one_line(words) }
    }
}

impl Field<'_> {
    /// Whether the label's letters are one of these lower-case words.
    pub fn is(&self, labels: &[&str]) -> bool {
        let letters = || self.label.bytes().filter(u8::is_ascii_alphabetic).map(|byte| byte.to_ascii_lowercase());
        labels.iter().any(|label| letters().eq(label.bytes()))
    }
}

impl Heading<'_> {
    pub fn whole(&self) -> Range<usize> {
        self.span.start..self.end
    }

    pub fn body(&self) -> Range<usize> {
        self.span.end..self.end
    }

    /// Whether the title starts with one of these lower-case phrases, as whole words.
    pub fn starts_with(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| {
            let mut title = self.title.chars().map(|c| if matches!(c, '-' | '\u{a0}') { ' ' } else { c });
            phrase.chars().all(|wanted| title.next().is_some_and(|c| c.eq_ignore_ascii_case(&wanted)))
                && !title.next().is_some_and(char::is_alphanumeric)
        })
    }
}

fn within<'a, T>(items: &'a [T], range: &Range<usize>, place: impl Fn(&T) -> usize) -> &'a [T] {
    let from = items.partition_point(|item| place(item) < range.start);
    &items[from..from.max(items.partition_point(|item| place(item) < range.end))]
}

/// Where `part`, which is a slice of `text`, lies in it.
fn span_of(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn heading_title(line: &str) -> &str {
    let title = line.trim_start_matches(|c: char| !c.is_alphabetic()).trim_end();
    // The `#` of `C#` closes nothing.
    let closed = Some(title.trim_end_matches('#')).filter(|title| title.ends_with([' ', '\t']));
    closed.unwrap_or(title).trim_end_matches(['*', ' ', '\t'])
}

/// The line less a leading `-`, `*`, `+`, `1.` or `1)`.
pub fn strip_bullet(line: &str) -> &str {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if unnumbered.len() < line.len() { &['.', ')'] } else { &['-', '*', '+', '•', '–'] };
    let rest = unnumbered.strip_prefix(marks).filter(|rest| rest.starts_with(|c: char| c.is_whitespace() || c == '['));
    rest.map_or(line, str::trim_start)
}

/// The box with which `item` starts. Without a bullet, only the plain marks make one.
fn task_box<'t>(text: &str, item: &'t str, has_bullet: bool) -> Option<TaskBox<'t>> {
    let (inside, rest) = item.strip_prefix('[')?.split_once(']').filter(|(inside, _)| inside.len() <= 12)?;
    let mark = match inside.trim().trim_end_matches('\u{fe0f}') {
        "" => ' ',
        "x" | "X" | "✓" | "✔" | "✅" | "☑" => 'x',
        mark @ ("~" | "/" | ">" | "!" | "-") => mark.chars().next()?,
        _ if !has_bullet => return None,
        "?" => '?',
        "DONE" => 'x',
        "WIP" | "🔄" | "⏳" | "🚧" => ' ',
        "BLOCKED" => '!',
        "SKIP" | "SKIPPED" => '-',
        _ => return None,
    };
    let optional = rest.strip_prefix("* ").or(rest.strip_prefix("\\* "));
    let is_link = rest.starts_with(['(', ':']) || !has_bullet && rest.starts_with(|c: char| !c.is_whitespace());
    let found = TaskBox::new(mark, span_of(text, inside), text, optional.unwrap_or(rest));
    (!is_link).then_some(TaskBox { optional: optional.is_some(), ..found })
}

/// A table row with one box, or an item whose box is in a code span or in bold.
fn unusual_box<'t>(text: &str, item: &'t str, has_bullet: bool) -> Option<TaskBox<'t>> {
    let (found, title) = if item.starts_with('|') {
        let cells = || item.split('|').map(str::trim);
        let mut boxes = cells().filter_map(|cell| task_box(text, cell, false));
        let only = boxes.next().filter(|_| boxes.next().is_none())?;
        let mut words = cells().filter(|cell| !cell.starts_with('[') && cell.contains(char::is_alphabetic));
        let title = words.clone().find(|cell| cell.contains(' ')).or_else(|| words.next())?;
        (only, title)
    } else {
        let found = task_box(text, item.trim_start_matches(['`', '*']), true).filter(|_| has_bullet)?;
        let title = found.title.strip_prefix('`').unwrap_or(found.title).trim_matches('*').trim();
        (found, title)
    };
    // `[ ] Not started` is a line of a legend.
    words::state(title).is_none().then(|| TaskBox { title, words: span_of(text, title), ..found })
}

/// `[o] Title`, but not the footnote `[1]` or Spec Kit's `[P]`.
fn has_unknown_mark(item: &str) -> bool {
    let mut chars = item.chars();
    chars.next() == Some('[')
        && chars.next().is_some_and(|mark| !mark.is_ascii_digit() && mark != 'P')
        && chars.as_str().starts_with("] ")
}

fn field<'t>(text: &str, line: &'t str) -> Option<Field<'t>> {
    const EMPHASIS: [char; 4] = ['*', '_', ' ', '\u{a0}'];
    let (label, rest) = line.split_once(':').filter(|(label, _)| label.len() <= 48)?;
    let value = rest.trim_start_matches(EMPHASIS).trim_end().trim_end_matches(EMPHASIS);
    Some(Field { label: label.trim_matches(EMPHASIS), value, span: span_of(text, value) })
}

/// The insides of the code spans in one line.
pub fn code_spans(line: &str) -> Vec<String> {
    // Nearly always the whole line is one span, and a parser is costly to set up.
    let lone = line.trim().strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    if let Some(code) = lone.map(str::trim).filter(|code| !code.is_empty() && !code.contains('`')) {
        return vec![code.to_owned()];
    }
    let code = |event| if let Event::Code(code) = event { Some(code.trim().to_owned()) } else { None };
    Parser::new(line.trim_start()).filter_map(code).filter(|code| !code.is_empty()).collect()
}
