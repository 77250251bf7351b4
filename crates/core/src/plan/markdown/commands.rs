//! The gates that a Markdown plan names.

use super::scan::{Field, Heading, Outline, code_spans, strip_bullet};
use crate::gate::{Gate, Origin};
use crate::text;

/// Programs that make a line a command even without backticks.
const RUNNERS: &str = "npm npx pnpm yarn bun bunx cargo go make just uv poetry pytest python python3 ruff mypy tsc \
                       dotnet mvn gradle bundle rake sh bash";

pub(super) fn is_gate_section(heading: &Heading) -> bool {
    heading.starts_with(&["quality checks", "quality check", "quality gates", "validation commands"])
}

/// The command in an item such as ``Lint: `npm run lint` `` or `cargo test`.
pub(super) fn command(item: &str) -> Option<String> {
    let (program, arguments) = item.split_once(' ').unwrap_or((item, ""));
    let is_runner = RUNNERS.split(' ').any(|runner| runner == program) || program.starts_with("./");
    if is_runner && !arguments.starts_with("sure") {
        return Some(item.trim().to_owned());
    }
    // In a sentence such as "No `any` types" the code is not a command.
    let (before, _) = item.split_once('`')?;
    let before = before.trim_matches(['*', '_', ' ']);
    let introduces =
        before.is_empty() || before.ends_with([':', '-', '–', '—', '(', '|']) || before.eq_ignore_ascii_case("run");
    code_spans(item).into_iter().next().filter(|code| introduces || command(code).is_some_and(|found| found == *code))
}

pub(super) fn quality_checks(text: &str, outline: &Outline) -> Vec<Gate> {
    let mut commands = Vec::new();
    for heading in outline.headings.iter().filter(|heading| is_gate_section(heading)) {
        let (body, mut fences) = (heading.body(), text::Fences::default());
        let mut continued = String::new();
        for (at, line) in text::lines(&text[body.clone()]) {
            let (line, was_open) = (line.trim(), fences.open().is_some());
            if fences.covers(line) {
                let is_code = was_open && fences.open().is_some() && !line.is_empty() && !line.starts_with('#');
                match line.strip_suffix('\\') {
                    _ if !is_code => {}
                    Some(start) => continued.push_str(start),
                    None => commands.push((std::mem::take(&mut continued) + line).trim_start_matches("$ ").to_owned()),
                }
            } else if strip_bullet(line).len() < line.len() || line.starts_with(['`', '|', '[']) || line.contains(": `")
            {
                let start = body.start + at;
                let boxed = outline
                    .boxes_in(&(start..start + text[start..].find(['\n', '\r']).unwrap_or(text.len() - start)))
                    .first();
                commands.extend(command(boxed.map_or(strip_bullet(line), |found| found.title)));
            }
        }
    }
    let mut seen = std::collections::HashSet::new();
    commands
        .iter()
        .filter(|command| seen.insert(*command))
        .map(|command| Gate::unnamed(command, Origin::Plan))
        .collect()
}

/// ``Gate: `command` `` lines, and a phase's `Build + test gate:` task.
pub(super) fn of_task<'f>(fields: impl IntoIterator<Item = &'f Field<'f>>) -> Vec<Gate> {
    let mut gates = Vec::new();
    for field in fields {
        let origin = match () {
            _ if field.is(&["gate", "gates"]) => Origin::Task,
            _ if field.is(&["buildtestgate", "buildandtestgate"]) => Origin::Phase,
            _ => continue,
        };
        let spans = code_spans(field.value);
        // Later spans are commands only in a plain list: "`make`, `make test`", not "`make` builds `app`".
        let is_list = field
            .value
            .split('`')
            .step_by(2)
            .all(|between| matches!(between.trim_matches([' ', ',', '.', ';', '&', '+']), "" | "and" | "then"));
        let commands = spans
            .into_iter()
            .enumerate()
            .filter(|(at, code)| *at == 0 || is_list || command(code).is_some())
            .map(|(_, code)| code);
        let bare = if field.value.contains('`') { None } else { command(field.value) };
        gates.extend(commands.chain(bare).map(|command| Gate::unnamed(&command, origin)));
    }
    let mut seen = std::collections::HashSet::new();
    gates.retain(|gate| seen.insert(gate.command.clone()));
    gates
}
