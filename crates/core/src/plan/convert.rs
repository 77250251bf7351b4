//! Writes a plan in another dialect.

use serde_json::{Map, Value, json};

use super::markdown::scan::Outline;
use super::{Dialect, Mark, Plan, Task};
use crate::{Fault, doc, text};

#[derive(Debug)]
pub struct Converted {
    pub text: String,
    /// What the new file does not carry.
    pub losses: Vec<String>,
}

/// The plan as JSON, YAML or Markdown stories. It is read back, and refused unless the tasks are the same.
pub fn convert(plan: &Plan, to: Dialect) -> Result<Converted, Fault> {
    let mut losses: Vec<_> = plan
        .left_out
        .iter()
        .map(|left| {
            format!("line {}: {left}", text::line_number(&plan.text, left.span.clone().unwrap_or_default().start))
        })
        .collect();
    let is_markdown = !matches!(to, Dialect::Json | Dialect::Yaml);
    let ids = ids(plan, is_markdown, &mut losses);
    let text = match to {
        Dialect::Json => format!("{:#}\n", tree(plan, &ids, "userStories", "passes")),
        Dialect::Yaml => yaml(&tree(plan, &ids, "tasks", "completed"), 0),
        _ => stories(plan, &ids, &mut losses),
    };
    losses.extend(unread_parts(plan));
    let same = |(old, new): (&Task, &Task)| {
        (old.mark, &old.depends_on, old.gates.len()) == (new.mark, &new.depends_on, new.gates.len())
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

/// What a task says besides the fields that every dialect has.
fn details(plan: &Plan, task: &Task) -> String {
    let carried: Vec<_> = [&task.title, &task.description]
        .into_iter()
        .chain(&task.criteria)
        .flat_map(|field| field.lines())
        .map(str::trim)
        .collect();
    let is_field = |line: &str| {
        regex!(r"(?i)^\W*(id|title|name|description|goal|priority|gates?|depend\w*( on)?|blocked.?by|acceptance.?criteria|criteria|parallel.?group)[*_]*:").is_match(line)
    };
    let mut in_field = false;
    let is_structured = matches!(plan.dialect, Dialect::Json | Dialect::Yaml);
    let lines = task.text.lines().skip(usize::from(!is_structured)).filter(|line| {
        in_field = is_field(line) && !line.starts_with(' ') || in_field && is_structured && line.starts_with(' ');
        let content = super::markdown::scan::strip_bullet(line.trim());
        let unboxed = regex!(r"^\[.\]\*? *").replace(content, "");
        !(in_field || !is_structured && is_field(line) || !unboxed.is_empty() && carried.contains(&&*unboxed))
    });
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

fn tree(plan: &Plan, ids: &[String], list: &str, flag: &str) -> Value {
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
    let task = |(task, id): (&Task, &String)| {
        present(json!({
            "id": id,
            "title": task.title,
            "description": task.description,
            "acceptanceCriteria": task.criteria,
            "priority": task.priority.map(|priority| if priority.fract() == 0.0 { json!(priority as i64) } else { json!(priority) }),
            "dependsOn": task.depends_on.iter().map(|&at| &ids[at]).collect::<Vec<_>>(),
            "gates": commands(&task.gates),
            "notes": details(plan, task),
            "status": match task.mark { Mark::Held => "blocked", Mark::Skipped => "skipped", _ => "" },
            flag: task.mark == Mark::Done,
        }))
    };
    let tasks: Vec<_> = plan.tasks.iter().zip(ids).map(task).collect();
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

fn stories(plan: &Plan, ids: &[String], losses: &mut Vec<String>) -> String {
    let code = |command: &str| if command.contains('`') { format!("`` {command} ``") } else { format!("`{command}`") };
    let mut parts = vec![format!("# {}", text::one_line(plan.name.as_deref().unwrap_or("Plan")))];
    parts.extend(plan.branch.iter().map(|branch| format!("Branch: `{branch}`")));
    parts
        .extend((!plan.overview.is_empty()).then(|| format!("## Overview\n\n{}", crate::notes::inert(&plan.overview))));
    let checks: Vec<_> = plan.gates.iter().map(|gate| format!("- {}", code(&gate.command))).collect();
    parts.extend((!checks.is_empty()).then(|| format!("## Quality Checks\n\n{}", checks.join("\n"))));
    parts.push("## Stories".to_owned());
    for (task, id) in plan.tasks.iter().zip(ids) {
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
        parts.extend(task.gates.iter().map(|gate| format!("Gate: {}", code(&gate.command))));
        parts.extend(
            Some(details(plan, task)).filter(|details| !details.is_empty()).map(|details| text::fenced(&details)),
        );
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

/// The sections or keys that hold no task and that ralph does not read.
fn unread_parts(plan: &Plan) -> Vec<String> {
    let mut losses = Vec::new();
    let holds_task = |range: std::ops::Range<usize>| plan.tasks.iter().any(|task| range.contains(&task.span.start));
    let syntax = [(Dialect::Json, doc::Syntax::Json), (Dialect::Yaml, doc::Syntax::Yaml)]
        .into_iter()
        .find(|(dialect, _)| *dialect == plan.dialect);
    if let Some(root) = syntax.and_then(|(_, syntax)| doc::parse(&plan.text, syntax).ok()) {
        let read = [plan.name.as_deref(), plan.branch.as_deref(), Some(&plan.overview)];
        let ends = root.entries().iter().skip(1).map(|entry| entry.key_span.start).chain([plan.text.len()]);
        let unread = root.entries().iter().zip(ends).filter(|(entry, end)| {
            !(holds_task(entry.key_span.start..*end)
                || entry.node.text().is_some_and(|text| read.contains(&Some(text)))
                || entry.key.to_lowercase().contains("quality"))
        });
        losses.extend(unread.map(|(entry, _)| format!("the key `{}`", entry.key)));
        losses.extend(regex!(r"(?m)(^|\s)(#|//|/\*) ").is_match(&plan.text).then(|| "comments".to_owned()));
        return losses;
    }
    let outline = Outline::of(&plan.text);
    let mut end = 0;
    for heading in outline.headings.iter().filter(|heading| heading.level > 1) {
        let is_task = plan.tasks.iter().any(|task| task.span == heading.span);
        let is_read = plan.text[heading.body()].trim().replace('\r', "") == plan.overview
            || heading.starts_with(&["quality", "execution order"]);
        if heading.span.start >= end && (is_task || !holds_task(heading.body())) {
            losses.extend((!is_task && !is_read).then(|| format!("the section \"{}\"", heading.title)));
            end = heading.end;
        }
    }
    let is_partly_done = |task: &Task| task.mark == Mark::Open && !task.untick.is_empty();
    losses.extend(
        plan.tasks
            .iter()
            .filter(|task| is_partly_done(task))
            .map(|task| format!("which criteria of {} are already ticked", task.label())),
    );
    losses
}
