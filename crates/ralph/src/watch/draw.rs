//! The dashboard's layout.

use anstyle::{AnsiColor, Effects};
use jiff::Timestamp;
use ralph_core::plan::Task;
use ralph_core::run::TaskState;
use ralph_core::text;
use ralph_core::units::{Dollars, Time};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, List, Padding, Paragraph};

use super::board::{Board, TABS};
use crate::commands::status;
use crate::output::{self, bold, cyan, dim, green, red, yellow};
use crate::view::narration;

const SLOTS_SHOWN: usize = 6;
const KEYS: [(&str, &str); 12] = [
    ("↑ ↓  g G", "choose a task; the first, the last"),
    ("← →  Tab", "output, task, diff or events"),
    ("PgUp PgDn", "scroll (also K and J)"),
    ("f", "follow the task that is being worked on"),
    ("p", "pause or resume"),
    ("s  c", "add a hint for every later prompt; clear them"),
    ("r", "retry the task, with a note"),
    ("x", "skip the task"),
    ("u", "undo the task"),
    ("t", "stop after the attempts in flight"),
    ("T", "stop now"),
    ("q", "leave; the run goes on"),
];

/// Text with the styles of [`output`].
fn line(text: &str) -> Line<'static> {
    let span = |(style, part): (anstyle::Style, &str)| {
        let colours = [
            (AnsiColor::Green, Color::Green),
            (AnsiColor::Red, Color::Red),
            (AnsiColor::Yellow, Color::Yellow),
            (AnsiColor::Cyan, Color::Cyan),
        ];
        let span = Span::raw(part.to_owned());
        match colours.into_iter().find(|(colour, _)| style.get_fg_color() == Some((*colour).into())) {
            Some((_, colour)) => span.fg(colour),
            None if style.get_effects().contains(Effects::BOLD) => span.bold(),
            None if style.get_effects().contains(Effects::DIMMED) => span.dim(),
            None => span,
        }
    };
    output::spans(&text::printable(text).replace('\n', " ")).map(span).collect()
}

/// Breaks a line into rows of at most `width` columns, at spaces where it can. All but the first are indented.
fn wrap(line: Line<'static>, width: usize, indent: usize) -> Vec<Line<'static>> {
    let (mut rows, mut row, mut used) = (Vec::new(), Line::default(), 0);
    for span in &line.spans {
        for word in span.content.split_inclusive(' ') {
            let whole = Span::raw(word.trim_end()).width();
            for (at, letter) in word.char_indices() {
                let piece = Span::styled(letter.to_string(), span.style);
                if used > indent
                    && letter != ' '
                    && (used + piece.width() > width || at == 0 && whole <= width && used + whole > width)
                {
                    rows.push(std::mem::replace(&mut row, Line::raw(" ".repeat(indent))));
                    used = indent;
                }
                used += piece.width();
                row.push_span(piece);
            }
        }
    }
    rows.push(row);
    rows
}

fn frame_with(title: &str) -> Block<'static> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Style::new().dim())
        .title(line(&format!(" {title} ")))
        .title_style(Style::new().not_dim())
        .padding(Padding::horizontal(1))
}

pub fn draw(frame: &mut Frame, board: &mut Board) {
    let slots = slot_lines(board);
    let heights =
        [Constraint::Length(2), Constraint::Fill(1), Constraint::Length(slots.len() as u16 + 2), Constraint::Length(1)];
    let [top, middle, bottom, keys] = Layout::vertical(heights).areas(frame.area());
    let [left, right] =
        Layout::horizontal([Constraint::Length((middle.width * 2 / 5).min(64)), Constraint::Fill(1)]).areas(middle);
    header(frame, top, board);
    tasks(frame, left, board);
    detail(frame, right, board);
    frame.render_widget(
        Paragraph::new(slots).block(frame_with(if board.sight.live { "Slots" } else { "Outcome" })),
        bottom,
    );
    let footer = match &board.question {
        Some(question) => question.typed.as_ref().map_or(format!("{} y/n", yellow(&question.prompt)), |typed| {
            format!("{}: {}▏", yellow(&question.prompt), text::tail(typed, usize::from(keys.width) / 2))
        }),
        None if !board.message.is_empty() => yellow(&board.message),
        None => ["↑↓ task", "←→ view", "p pause", "s steer", "r retry", "x skip", "t stop", "? help", "q leave"]
            .map(|key| {
                key.split_once(' ').map(|(key, does)| format!("{} {}", bold(key), dim(does))).unwrap_or_default()
            })
            .join("  "),
    };
    frame.render_widget(line(&format!(" {footer}")), keys);
    if board.help {
        let area = frame.area().centered(Constraint::Length(62), Constraint::Length(KEYS.len() as u16 + 2));
        frame.render_widget(Clear, area);
        frame.render_widget(
            Paragraph::new(KEYS.map(|(key, does)| line(&format!("{} {does}", cyan(format!("{key:10}"))))).to_vec())
                .block(frame_with("Keys")),
            area,
        );
    }
}

fn header(frame: &mut Frame, area: Rect, board: &Board) {
    let (sight, state, plan) = (&board.sight, &board.sight.state, &board.sight.state.plan);
    let [first, second] = Layout::vertical([Constraint::Length(1); 2]).horizontal_margin(1).areas(area);
    let left = status::time_left(sight)
        .filter(|_| sight.live)
        .map(|left| format!(", about {} left", Time(left)))
        .unwrap_or_default();
    let name = format!(
        "{}  {}  {}",
        bold(text::head(plan.name.as_ref().unwrap_or(&sight.target.name), 28)),
        status::condition(sight.condition()),
        dim(&sight.branch)
    );
    frame.render_widget(line(&name), first);
    frame.render_widget(line(&format!("  {}", state.usage)).right_aligned(), first);
    let figures = format!(" {}/{}  {}{left}", plan.done(), plan.total(), Time(status::elapsed(sight)));
    let width = usize::from(second.width).saturating_sub(figures.chars().count());
    let cells = |wanted| {
        (plan.tasks.iter().filter(|task| sight.task_state(task) == wanted).count() * width)
            .div_ceil(plan.total().max(1))
    };
    let (running, blocked) = (cells(TaskState::Running), cells(TaskState::Blocked));
    let done = cells(TaskState::Done).min(width.saturating_sub(running + blocked));
    let bar = [
        green("━".repeat(done)),
        red("━".repeat(blocked)),
        cyan("╍".repeat(running)),
        dim("─".repeat(width.saturating_sub(done + running + blocked))),
    ];
    frame.render_widget(line(&(bar.concat() + &figures)), second);
}

fn tasks(frame: &mut Frame, area: Rect, board: &mut Board) {
    let (sight, state, plan) = (&board.sight, &board.sight.state, &board.sight.state.plan);
    let (width, height) =
        (usize::from(area.width).saturating_sub(6), usize::from(area.height).saturating_sub(2).max(1));
    let row = |task: &Task| {
        let waits_for = task
            .depends_on
            .iter()
            .map(|&at| &plan.tasks[at])
            .find(|need| !need.mark.is_settled())
            .filter(|_| !task.mark.is_settled());
        let cost = state
            .tallies
            .get(&task.id)
            .and_then(|tally| tally.usage.cost_usd)
            .map(|cost| format!(" {}", Dollars(cost)));
        let aside = waits_for.map(|need| format!(" ← {}", text::head(&need.id, 10))).or(cost).unwrap_or_default();
        let (label, room) = (task.label(), width.saturating_sub(2 + aside.chars().count()));
        let label = output::fit(&label, room);
        let gap = " ".repeat(room.saturating_sub(Span::raw(&label).width()));
        line(&format!("{} {label}{gap}{}", status::mark(sight.task_state(task)), dim(aside)))
    };
    // Only the rows in view are made, with the selection kept near the middle.
    let selected = board.list.selected().unwrap_or(0);
    let first = selected.saturating_sub(height / 2).min(plan.tasks.len().saturating_sub(height));
    let list = List::new(plan.tasks.iter().skip(first).take(height).map(row))
        .highlight_style(Style::new().bold())
        .highlight_symbol("❯ ");
    let title = if plan.tasks.len() > height {
        format!("Tasks {}", dim(format!("{}/{}", selected + 1, plan.tasks.len())))
    } else {
        "Tasks".to_owned()
    };
    frame.render_stateful_widget(
        list.block(frame_with(&title)),
        area,
        &mut ratatui::widgets::ListState::default().with_selected(Some(selected - first)),
    );
}

fn detail(frame: &mut Frame, area: Rect, board: &mut Board) {
    let title = TABS
        .iter()
        .enumerate()
        .map(|(at, tab)| if at == board.tab { cyan(format!("[{tab}]")) } else { dim(tab) })
        .collect::<Vec<_>>()
        .join(" ");
    let (width, height, from_end) = (
        usize::from(area.width).saturating_sub(4).max(1),
        usize::from(area.height).saturating_sub(2),
        board.starts_at_end(),
    );
    let (wanted, indent) = (board.scroll + height, if TABS[board.tab] == "Events" { (width / 4).min(11) } else { 0 });
    let rows_of = |text: &str| wrap(line(&text::head(text, 2000)), width, indent);
    let lines = board.detail().lines();
    let mut rows: Vec<_> = if from_end {
        lines.rev().flat_map(|text| rows_of(text).into_iter().rev()).take(wanted).collect()
    } else {
        lines.flat_map(rows_of).take(wanted).collect()
    };
    board.scroll = rows.len().saturating_sub(height);
    rows.drain(..board.scroll);
    if from_end {
        rows.reverse();
    }
    frame.render_widget(Paragraph::new(rows).block(frame_with(&title)), area);
}

fn slot_lines(board: &Board) -> Vec<Line<'static>> {
    let (sight, state, now) = (&board.sight, &board.sight.state, Timestamp::now());
    if !sight.live {
        return vec![line(&status::reason(sight).map_or_else(
            || if state.is_complete() { green("Every task is done.") } else { "The run is not live.".to_owned() },
            |why| format!("Ended: {why}"),
        ))];
    }
    let slots = state.jobs.keys().copied().chain(0..state.slots()).collect::<std::collections::BTreeSet<_>>();
    let row = |slot: &usize| {
        format!("{} {}", dim(slot), state.jobs.get(slot).map_or(dim("idle"), |job| narration::job(job, now)))
    };
    let more = (slots.len() > SLOTS_SHOWN).then(|| dim(format!("and {} more", slots.len() - SLOTS_SHOWN)));
    let hint = state.steering.hints.last().map(|hint| format!("{} {hint}", dim("hint:")));
    slots
        .iter()
        .take(SLOTS_SHOWN)
        .map(row)
        .chain(more)
        .chain(narration::holdup(state, now).map(yellow))
        .chain(hint)
        .map(|text| line(&text))
        .collect()
}
