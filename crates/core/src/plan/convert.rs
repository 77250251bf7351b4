//! Writes a plan in another dialect.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::markdown::scan::Outline;
use super::{Dialect, Mark, Plan, Task, structured};
use crate::doc::Syntax;
use crate::gate::Origin;
use crate::{Fault, text};

#[derive(Debug)]
pub struct Converted {
    pub text: String,
    /// What the new file does not carry.
    pub losses: Vec<String>,
}

/// The plan as JSON, YAML or Markdown stories. It is read back, and refused unless the tasks are the same.
pub fn convert(plan: &Plan, to: Dialect) -> Result<Converted, Fault> {
    let starts: Vec<_> = text::lines(&plan.text).map(|(at, _)| at).collect();
    let line = |left: &Fault| starts.partition_point(|&at| at <= left.span.clone().unwrap_or_default().start);
    let mut losses: Vec<_> = plan.left_out.iter().map(|left| format!("line {}: {left}", line(left))).collect();
    let (notes, unread) = match plan.dialect {
        Dialect::Json => unread_keys(plan, Syntax::Json)?,
        Dialect::Yaml => unread_keys(plan, Syntax::Yaml)?,
        _ => (plan.tasks.iter().map(|task| details(plan, task)).collect(), unread_sections(plan)),
    };
    let is_markdown = !matches!(to, Dialect::Json | Dialect::Yaml);
    let ids = ids(plan, is_markdown, &mut losses);
    let text = match to {
        Dialect::Json => format!("{:#}\n", tree(plan, &ids, &notes, "userStories", "passes")),
        Dialect::Yaml => yaml(&tree(plan, &ids, &notes, "tasks", "completed"), 0),
        _ => stories(plan, &ids, &notes, &mut losses),
    };
    losses.extend(unread);
    if !is_markdown && plan.tasks.iter().flat_map(|task| &task.gates).any(|gate| gate.origin == Origin::Phase) {
        losses.push("that a `Build + test gate` proves nothing; as a task's own gate, it now does".to_owned());
    }
    let same = |(old, new): (&Task, &Task)| {
        let commands = |task: &Task| task.gates.iter().map(|gate| gate.command.clone()).collect::<HashSet<_>>();
        (old.mark, &old.depends_on, old.priority, commands(old))
            == (new.mark, &new.depends_on, new.priority, commands(new))
    };
    match Plan::parse(if to == Dialect::Yaml { "plan.yaml" } else { "plan" }, text.as_bytes()) {
        Ok(new) if new.tasks.len() == plan.tasks.len() && plan.tasks.iter().zip(&new.tasks).all(same) => {
            Ok(Converted { text, losses })
        }
        _ => Err(Fault::new(format!("as {to}, this plan would not read the same"))
            .help("convert it to JSON, which can hold any plan")),
    }
}

fn ids(plan: &Plan, is_markdown: bool, losses: &mut Vec<String>) -> Vec<String> {
    let mut fresh = (1..).map(|number| format!("US-{number:03}")).filter(|id| plan.task(id).is_none());
    let mut id = |task: &Task| match super::markdown::story_id(&task.id) {
        _ if task.id_is_made_up => fresh.next().unwrap_or_default(),
        None if is_markdown => {
            let id = fresh.next().unwrap_or_default();
            losses.push(format!("the id {}, which Markdown cannot hold; it is now {id}", task.id));
            id
        }
        _ => task.id.clone(),
    };
    plan.tasks.iter().map(&mut id).collect()
}

/// What a Markdown task says besides the fields that every dialect has.
fn details(plan: &Plan, task: &Task) -> String {
    let outline = Outline::of(&task.text);
    let criteria: HashSet<_> = task.criteria.iter().collect();
    let boxes = outline.boxes.iter().filter(|found| criteria.contains(&found.criterion(&task.text)));
    let fields = outline.fields.iter().filter(|field| {
        field.is(&["description", "goal"]) && field.value == task.description
            || field.is(&["priority"]) && task.priority.is_some()
            || field.is(&["gate", "gates"]) && !task.gates.is_empty()
            || field.is(&["dependson", "blockedby", "depends"]) && plan.warnings.is_empty()
    });
    let mut carried: Vec<_> =
        boxes.map(|found| found.at..found.words.end).chain(fields.map(|field| field.span.clone())).collect();
    carried.sort_by_key(|range| range.end);
    let is_carried = |at: usize, line: &str| {
        carried.get(carried.partition_point(|range| range.end < at)).is_some_and(|range| range.start <= at + line.len())
    };
    // A table row or a finding may say more on its first line than its title.
    let says_more = |line: &str| {
        line.starts_with('|') || task.severity.is_some() && !line.trim_end_matches('*').ends_with(&task.title)
    };
    let lines =
        text::lines(&task.text).filter(|&(at, line)| if at == 0 { says_more(line) } else { !is_carried(at, line) });
    let mut lines: Vec<_> = lines.map(|(_, line)| line).collect();
    lines.dedup_by(|next, last| next.is_empty() && last.is_empty());
    let resolution = task.severity.map_or("", |_| &task.observations);
    format!("{}\n\n{resolution}", lines.join("\n").trim()).trim().to_owned()
}

fn tree(plan: &Plan, ids: &[String], notes: &[String], list: &str, flag: &str) -> Value {
    let present = |fields: Value| -> Map<_, _> {
        let says_something = |(key, value): &(String, Value)| {
            !(value.is_null() || value == "" || *value == json!([]) && !(key == "dependsOn" && plan.states_order))
        };
        fields
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .filter(says_something)
            .collect()
    };
    let commands = |gates: &[crate::gate::Gate]| gates.iter().map(|gate| gate.command.clone()).collect::<Vec<_>>();
    let task = |((task, id), notes): ((&Task, &String), &String)| {
        present(json!({
            "id": id,
            "title": task.title,
            "description": task.description,
            "acceptanceCriteria": task.criteria,
            "priority": task.priority.map(|priority| if priority.fract() == 0.0 { json!(priority as i64) } else { json!(priority) }),
            "dependsOn": task.depends_on.iter().map(|&at| &ids[at]).collect::<Vec<_>>(),
            "gates": commands(&task.gates),
            "notes": notes,
            "status": match task.mark { Mark::Held => "blocked", Mark::Skipped => "skipped", _ => "" },
            flag: task.mark == Mark::Done,
        }))
    };
    let tasks: Vec<_> = plan.tasks.iter().zip(ids).zip(notes).map(task).collect();
    Value::Object(present(
        json!({"project": plan.name, "branchName": plan.branch, "description": plan.overview, "qualityGates": commands(&plan.gates), list: tasks}),
    ))
}

/// A map in block style. Text that is not plainly safe is quoted as JSON, which YAML reads.
fn yaml(map: &Value, indent: usize) -> String {
    let scalar = |value: &Value| match value.as_str() {
        Some(text) if regex!(r"\A[A-Za-z][\w ,./()-]{5,}[\w.)]\z").is_match(text) => text.to_owned(),
        _ => value.to_string(),
    };
    let pad = " ".repeat(indent);
    let item = |item: &Value| {
        if item.is_object() {
            format!("{pad}  - {}", yaml(item, indent + 4).trim_start())
        } else {
            format!("{pad}  - {}\n", scalar(item))
        }
    };
    let field = |(key, value): (&String, &Value)| match value.as_array().filter(|items| !items.is_empty()) {
        Some(items) => format!("{pad}{key}:\n{}", items.iter().map(item).collect::<String>()),
        None => format!("{pad}{key}: {}\n", scalar(value)),
    };
    map.as_object().into_iter().flatten().map(field).collect()
}

fn stories(plan: &Plan, ids: &[String], notes: &[String], losses: &mut Vec<String>) -> String {
    let code = |command: &str| if command.contains('`') { format!("`` {command} ``") } else { format!("`{command}`") };
    let mut parts = vec![format!("# {}", text::one_line(plan.name.as_deref().unwrap_or("Plan")))];
    parts.extend(plan.branch.iter().map(|branch| format!("Branch: `{branch}`")));
    parts
        .extend((!plan.overview.is_empty()).then(|| format!("## Overview\n\n{}", crate::notes::inert(&plan.overview))));
    let checks: Vec<_> = plan.gates.iter().map(|gate| format!("- {}", code(&gate.command))).collect();
    parts.extend((!checks.is_empty()).then(|| format!("## Quality Checks\n\n{}", checks.join("\n"))));
    parts.push("## Stories".to_owned());
    for ((task, id), notes) in plan.tasks.iter().zip(ids).zip(notes) {
        let heading = super::markdown::story_id(id).unwrap_or_default();
        parts.push(format!("### {heading}: {}", text::one_line(&task.title)));
        parts.extend(
            (!task.description.is_empty()).then(|| format!("Description: {}", crate::notes::inert(&task.description))),
        );
        parts.extend(task.priority.map(|priority| format!("Priority: {priority}")));
        let needs: Vec<_> = task.depends_on.iter().map(|&at| ids[at].as_str()).collect();
        parts.extend(
            plan.states_order.then(|| {
                format!("Depends on: {}", if needs.is_empty() { "none".to_owned() } else { needs.join(", ") })
            }),
        );
        let is_criterion = |command: &str| task.criteria.iter().any(|criterion| criterion.contains(command));
        let gates = task.gates.iter().filter(|gate| gate.origin != Origin::Phase || !is_criterion(&gate.command));
        parts.extend(gates.map(|gate| format!("Gate: {}", code(&gate.command))));
        parts.extend((!notes.is_empty()).then(|| text::fenced(notes)));
        let mark = match task.mark {
            Mark::Open => ' ',
            Mark::Done => 'x',
            Mark::Held => '!',
            Mark::Skipped => '-',
        };
        let criteria = if task.criteria.is_empty() { std::slice::from_ref(&task.title) } else { &task.criteria };
        parts.push(
            criteria
                .iter()
                .map(|criterion| format!("- [{mark}] {}", text::one_line(criterion)))
                .collect::<Vec<_>>()
                .join("\n"),
        );
    }
    losses.extend(
        plan.tasks
            .iter()
            .any(|task| task.criteria.iter().any(|criterion| criterion.contains('\n')))
            .then(|| "line breaks in criteria".to_owned()),
    );
    parts.join("\n\n") + "\n"
}

/// Each task's notes, and what else the file holds that ralph does not read.
fn unread_keys(plan: &Plan, syntax: Syntax) -> Result<(Vec<String>, Vec<String>), Fault> {
    let (notes, keys) = structured::unread(plan, syntax)?;
    let mut losses: Vec<_> = keys.iter().map(|key| format!("the key `{key}`")).collect();
    let has_comment = |line: &str| {
        let unquoted = regex!(r#""(\\.|[^"\\])*""#).replace_all(line, "");
        if syntax == Syntax::Json { unquoted.contains('/') } else { regex!(r"(^|\s)#").is_match(&unquoted) }
    };
    let has_comments = plan.text.lines().any(|line| line.contains(['#', '/']) && has_comment(line));
    losses.extend(has_comments.then(|| "comments".to_owned()));
    Ok((notes, losses))
}

/// What a Markdown plan holds outside its tasks, and what is finer than a task's state.
fn unread_sections(plan: &Plan) -> Vec<String> {
    let mut losses = Vec::new();
    let holds_task = |range: std::ops::Range<usize>| {
        let next = plan.tasks.get(plan.tasks.partition_point(|task| task.span.start < range.start));
        next.is_some_and(|task| task.span.start < range.end)
    };
    let outline = Outline::of(&plan.text);
    let (mut end, mut groups) = (0, Vec::new());
    for heading in outline.headings.iter().filter(|heading| heading.level > 1) {
        if heading.span.start < end {
            continue;
        }
        let is_task = holds_task(heading.span.clone());
        if !is_task && holds_task(heading.body()) {
            groups.extend((!heading.starts_with(&["tasks", "stories", "user stories"])).then_some(heading.title));
            continue;
        }
        let is_read = is_task
            || heading.starts_with(&["quality", "validation commands", "execution order"])
            || text::with_unix_endings(plan.text[heading.body()].trim()) == plan.overview;
        losses.extend((!is_read).then(|| format!("the section \"{}\"", heading.title)));
        end = heading.end;
    }
    losses.extend((!groups.is_empty()).then(|| format!("the headings above the tasks: {}", text::list(&groups))));
    let is_partly_done = |task: &Task| task.mark == Mark::Open && !task.untick.is_empty();
    losses.extend(
        plan.tasks
            .iter()
            .filter(|task| is_partly_done(task))
            .map(|task| format!("which criteria of {} are already ticked", task.label())),
    );
    losses
}
