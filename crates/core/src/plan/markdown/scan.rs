//! The headings, boxes and labelled lines of a Markdown text, less whatever is only quoted in it.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::text;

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
    pub mark: char,
    /// The byte of the mark.
    pub at: usize,
    /// `- [ ]* Optional`
    pub optional: bool,
    pub title: &'t str,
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
        self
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
            *self = Self { bare: list.clone(), ..Self::default() }.read(text);
        }
    }

    /// Takes the headings and fences from CommonMark. Returns the ranges that hold no task, and the indented code.
    fn read_blocks(&mut self, text: &'t str) -> (Vec<Range<usize>>, Vec<Range<usize>>) {
        let (mut hidden, mut indented) = (Vec::new(), Vec::new());
        let mut open: Vec<usize> = Vec::new();
        // The parser ends a fence's lines at LF only. Swapping a lone CR for one moves no offset.
        let source = if text::line_ending(text) == "\r" {
            text.replace('\r', "\n").into()
        } else {
            std::borrow::Cow::from(text)
        };
        for (event, span) in Parser::new_ext(&source, Options::empty()).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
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
                        && (lines.count() > 1 || line.starts_with('[') || text[..span.start].trim() == "---")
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
        let mut after_blank = false;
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
            let found = task_box(item, item.len() < content.len())
                .or(is_bare.then_some((BARE, false, item)))
                .filter(|_| !is_hidden);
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
            let rest = found.map_or(item, |(_, _, title)| title);
            if let Some((mark, optional, title)) = found {
                let (nested, indented) = (!open.is_empty(), covers(indented, at));
                open.push((self.boxes.len(), indent));
                let at = start + line.len() - item.len() + usize::from(mark != BARE);
                self.boxes.push(TaskBox {
                    mark,
                    at,
                    optional,
                    title: title.trim(),
                    span: start..end,
                    nested,
                    indented,
                });
            }
            if !is_hidden {
                self.fields.extend(field(rest, start + line.len() - rest.len()));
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

impl Heading<'_> {
    pub fn body(&self) -> Range<usize> {
        self.span.end..self.end
    }

    /// Whether the title starts with one of these lower-case phrases, as whole words.
    pub fn starts_with(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| {
            let (start, rest) = self.title.split_at_checked(phrase.len()).unwrap_or_default();
            let fits = |(a, b): (u8, u8)| a.eq_ignore_ascii_case(&b) || (a, b) == (b'-', b' ');
            !start.is_empty() && start.bytes().zip(phrase.bytes()).all(fits) && !rest.starts_with(char::is_alphanumeric)
        })
    }
}

fn within<'a, T>(items: &'a [T], range: &Range<usize>, place: impl Fn(&T) -> usize) -> &'a [T] {
    let from = items.partition_point(|item| place(item) < range.start);
    &items[from..from.max(items.partition_point(|item| place(item) < range.end))]
}

fn heading_title(line: &str) -> &str {
    let title = line.trim_start_matches(|c: char| !c.is_alphabetic());
    let title = if line.contains("[x]") || line.contains("[X]") {
        title.trim_start_matches(['x', 'X']).trim_start_matches([']', ' '])
    } else {
        title
    };
    title.trim_end_matches(['#', '*', ' ', '\t'])
}

/// The line less a leading `-`, `*`, `+`, `1.` or `1)`.
pub fn strip_bullet(line: &str) -> &str {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if unnumbered.len() < line.len() { &['.', ')'] } else { &['-', '*', '+', '•', '–'] };
    let rest = unnumbered.strip_prefix(marks).filter(|rest| rest.starts_with(|c: char| c.is_whitespace() || c == '['));
    rest.map_or(line, str::trim_start)
}

/// The mark, whether the box is optional, and the text after it. `[]` has the mark `]`.
fn task_box(item: &str, has_bullet: bool) -> Option<(char, bool, &str)> {
    let mut chars = item.strip_prefix('[')?.chars();
    let mark = chars.next().filter(|mark| " \u{a0}xX✓✔~/>!-]".contains(*mark))?;
    let rest = if mark == ']' { chars.as_str() } else { chars.as_str().strip_prefix(']')? };
    let optional = rest.strip_prefix("* ").or(rest.strip_prefix("\\* "));
    let is_link = rest.starts_with(['(', ':']) || !has_bullet && !rest.starts_with(char::is_whitespace);
    (!is_link).then_some((mark, optional.is_some(), optional.unwrap_or(rest)))
}

fn field(line: &str, start: usize) -> Option<Field<'_>> {
    const EMPHASIS: [char; 3] = ['*', '_', ' '];
    let (label, rest) = line.split_once(':').filter(|(label, _)| label.len() <= 48)?;
    let value = rest.trim_start_matches(EMPHASIS);
    let at = start + line.len() - value.len();
    let value = value.trim_end().trim_end_matches(EMPHASIS);
    Some(Field { label: label.trim_matches(EMPHASIS), value, span: at..at + value.len() })
}

/// The insides of the code spans in one line.
pub fn code_spans(line: &str) -> Vec<String> {
    let code = |event| if let Event::Code(code) = event { Some(code.trim().to_owned()) } else { None };
    Parser::new(line.trim_start()).filter_map(code).filter(|code| !code.is_empty()).collect()
}
