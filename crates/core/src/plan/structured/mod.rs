//! Plans in JSON and YAML.

mod list;
mod mark;

use list::LISTS;
use mark::{FLAGS, STATUS, Writer};

use super::{Dialect, MAX_TASKS, Need, Plan, Task, words};
use crate::Fault;
use crate::doc::{self, Entry, Node, Syntax, Value};
use crate::gate::{Gate, Origin};
use crate::text::{self, same_key};

const IDS: &[&str] = &["id", "storyId", "taskId", "key"];
const TITLES: &[&str] =
    &["title", "name", "task", "summary", "story", "feature", "description", "content", "text", "subject"];
const NEEDS: &[&str] = &["dependsOn", "dependencies", "depends", "deps", "blockedBy", "needs", "requires"];
/// The keys of `NEEDS` that never list packages or preconditions.
const FIRM_NEEDS: &[&str] = &["dependsOn", "depends", "deps", "blockedBy"];
const GATES: &[&str] = &["qualityGates", "qualityChecks", "gates"];
const CRITERIA: &[&str] = &["acceptanceCriteria", "acceptance", "criteria", "steps", "tests", "testStrategy"];

/// Whether the text has a task list's key, outside Markdown's front matter and fences.
pub(super) fn looks_like_yaml(text: &str) -> bool {
    let mut fences = text::Fences::default();
    let mut lines = text::lines(text).map(|(_, line)| line).filter(|line| !fences.covers(line));
    let mut content = lines.by_ref().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let is_field = |line: &str| regex!(r#"^(- +\{?)?"?[\w ]+"?:( |$)"#).is_match(line);
    let starts_list = |line: &str| line.split_once(':').is_some_and(|(key, _)| LISTS.iter().any(|k| same_key(k, key)));
    let has_fields = |line: &str| {
        regex!(r#"(?i)^\s*- +\{?"?(id|title|name|description|completed|done|passes|status)"?: "#).is_match(line)
    };
    let Some(first) = content.find(|line| line.trim_end() != "---") else { return false };
    let mut rest = content.take_while(|line| line.trim_end() != "---");
    has_fields(first) || is_field(first) && (starts_list(first) || rest.any(starts_list)) && rest.any(has_fields)
}

pub(super) fn read(text: &str, syntax: Syntax) -> Result<Plan, Vec<Fault>> {
    let root = doc::parse(text, syntax)?;
    let mut plan = Plan {
        dialect: if syntax == Syntax::Json { Dialect::Json } else { Dialect::Yaml },
        name: root.text_of(&["project", "projectName", "name", "title"]).map(str::to_owned),
        branch: root.text_of(&["branchName", "branch"]).map(str::to_owned),
        overview: root.text_of(&["description", "overview", "goal"]).unwrap_or_default().to_owned(),
        gates: root.get(GATES).map_or(vec![], |node| gates(node, Origin::Plan)),
        ..Plan::default()
    };
    let items = list::find(&root, &mut plan.left_out)?;
    if items.len() > MAX_TASKS {
        return Err(super::too_many(MAX_TASKS, "tasks").into());
    }
    let writer = Writer::new(text, syntax, &items.iter().map(|(item, _)| *item).collect::<Vec<_>>());
    let mut faults = Vec::new();
    for (item, key) in items {
        plan.states_order |= item.get(NEEDS).is_some();
        match task(item, key, &writer, &mut plan.warnings) {
            Ok(task) => plan.tasks.push(task),
            Err(fault) => faults.push(fault),
        }
    }
    if faults.is_empty() { Ok(plan) } else { Err(faults) }
}

/// For each task, the fields that its `Task` does not hold. Then the other keys of the file that are not read.
pub(super) fn unread(plan: &Plan, syntax: Syntax) -> Result<(Vec<String>, Vec<String>), Fault> {
    let root = doc::parse(&plan.text, syntax)
        .or_else(|fault| doc::parse(super::front_matter(&plan.text).ok_or(fault)?, Syntax::Yaml))?;
    let items = list::find(&root, &mut Vec::new())?;
    let fields = |(&(item, _), task): (&list::Item, &Task)| {
        let is_criteria = |entry: &Entry| {
            item.entry(CRITERIA).is_some_and(|read| std::ptr::eq(read, entry))
                && entry.node.items().iter().all(|node| node.text().is_some())
        };
        let is_read = |entry: &Entry| {
            let is = |keys: &[&str]| keys.iter().any(|key| same_key(key, &entry.key));
            let text = entry.node.text().unwrap_or_default();
            is(FLAGS)
                || is(STATUS)
                || is(&["gates", "parallelGroup"])
                || is(NEEDS) && entry.node.items().len() <= task.depends_on.len()
                || is(IDS) && text == task.id
                || is(TITLES) && (text == task.title || text == task.description) && !entry.node.is_map()
                || is(&["priority"]) && task.priority.is_some()
                || is_criteria(entry)
                || matches!(entry.node.value, Value::Scalar(_)) && text.is_empty()
                || entry.node.items().is_empty()
        };
        let mut text = String::new();
        for entry in item.entries().iter().filter(|entry| !is_read(entry)) {
            match entry.node.text().filter(|_| same_key(&entry.key, "notes")) {
                Some(notes) => text.extend([notes, "\n"]),
                None => entry.outline(0, &mut text),
            }
        }
        text.trim().to_owned()
    };
    let read = [plan.name.as_deref(), plan.branch.as_deref(), Some(&plan.overview)];
    let ends = root.entries().iter().skip(1).map(|entry| entry.key_span.start).chain([plan.text.len()]);
    let keys = root.entries().iter().zip(ends).filter(|(entry, end)| {
        !((entry.key_span.start..*end).contains(&items[0].0.span.start)
            || entry.node.text().is_some_and(|text| read.contains(&Some(text)))
            || GATES.iter().any(|key| same_key(key, &entry.key)))
    });
    Ok((items.iter().zip(&plan.tasks).map(fields).collect(), keys.map(|(entry, _)| entry.key.to_string()).collect()))
}

fn task(item: &Node, key: Option<&str>, writer: &Writer, warnings: &mut Vec<Fault>) -> Result<Task, Fault> {
    let fault = |message: &str| Fault::at(item.span.start..item.span.start, message);
    if !item.is_map() {
        return Err(fault("this task has no fields, so it cannot be ticked").help("write it as `title: …`"));
    }
    let id = item.text_of(IDS).or(key);
    let title = item.text_of(TITLES).or(id).ok_or_else(|| fault("this task has no title").help("give it a `title`"))?;
    let (mark, [tick, untick]) = mark::read(item, writer, warnings)?;
    let mut text = String::new();
    let is_state = |entry: &Entry| FLAGS.iter().chain(STATUS).any(|key| same_key(key, &entry.key));
    item.entries().iter().filter(|entry| !is_state(entry)).for_each(|entry| entry.outline(0, &mut text));
    let listed = |keys| item.get(keys).map_or(&[][..], Node::items).iter();
    let group = item.get(&["parallelGroup"]).filter(|node| node.text().is_some()).map(|node| {
        let number = node.text().and_then(|text| text.parse().ok());
        number.ok_or_else(|| Fault::at(node.span.clone(), "a parallel group must be a whole number"))
    });
    Ok(Task {
        id: id.map(text::one_line).unwrap_or_default(),
        title: title.to_owned(),
        text,
        description: item.text_of(&["description"]).filter(|text| *text != title).unwrap_or_default().to_owned(),
        criteria: listed(CRITERIA)
            .filter_map(|node| node.text().or(node.text_of(&["text", "criterion", "description", "title"])))
            .map(str::to_owned)
            .collect(),
        priority: item.text_of(&["priority"]).and_then(words::priority),
        gates: item.get(&["gates"]).map_or(vec![], |node| gates(node, Origin::Task)),
        needs: needs(item),
        group: group.transpose()?,
        span: item.get(IDS).or(item.get(TITLES)).unwrap_or(item).span.clone(),
        mark,
        tick,
        untick,
        ..Task::default()
    })
}

fn needs(item: &Node) -> Vec<Need> {
    let mut needs = Vec::new();
    for entry in NEEDS.iter().filter_map(|key| item.entry(&[key])) {
        let is_firm = FIRM_NEEDS.iter().any(|key| same_key(key, &entry.key));
        for node in entry.node.items() {
            let Some(name) = node.text().or(node.text_of(IDS)) else { continue };
            // `"US-1, US-2"` is a list, but a title may have a comma too.
            let is_list = name.split(',').all(|part| !part.trim().is_empty() && !part.trim().contains(' '));
            let names = name.split(|c| is_list && c == ',').map(str::trim);
            needs.extend(names.map(|name| Need {
                name: name.to_owned(),
                span: node.span.clone(),
                is_firm,
                ends_range: false,
            }));
        }
    }
    needs
}

fn gates(node: &Node, origin: Origin) -> Vec<Gate> {
    if node.is_map() {
        let named = node.entries().iter().filter(|entry| entry.node.flag().is_none());
        return named.filter_map(|entry| Some(Gate::new(&entry.key, entry.node.text()?, origin))).collect();
    }
    let commands = node.items().iter().filter_map(|item| item.text().or(item.text_of(&["command", "run"])));
    commands.map(|command| Gate::unnamed(command, origin)).collect()
}
