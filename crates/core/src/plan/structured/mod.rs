//! Plans in JSON and YAML.

mod mark;

use mark::{FLAGS, STATUS, Writer};

use super::{Dialect, MAX_TASKS, Need, Plan, Task};
use crate::Fault;
use crate::doc::{self, Entry, Node, Syntax, Value};
use crate::gate::{Gate, Origin};
use crate::text::{self, same_key};

const LISTS: &[&str] = &["userStories", "tasks", "stories", "units", "features", "items", "requirements", "todos"];
const IDS: &[&str] = &["id", "storyId", "taskId", "key"];
const TITLES: &[&str] = &["title", "name", "task", "summary", "story", "feature", "description"];
const NEEDS: &[&str] = &["dependsOn", "dependencies", "depends", "deps", "blockedBy", "needs", "requires"];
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
        gates: root.get(&["qualityGates", "qualityChecks", "gates"]).map_or(vec![], |node| gates(node, Origin::Plan)),
        ..Plan::default()
    };
    let items = find_tasks(&root, &mut plan.left_out)?;
    let writer = Writer::new(text, syntax, &items);
    let mut faults = Vec::new();
    for item in items.into_iter().take(MAX_TASKS + 1) {
        plan.states_order |= item.get(NEEDS).is_some();
        match task(item, &writer, &mut plan.warnings) {
            Ok(task) => plan.tasks.push(task),
            Err(fault) => faults.push(fault),
        }
    }
    if faults.is_empty() { Ok(plan) } else { Err(faults) }
}

fn find_tasks<'n, 'a>(root: &'n Node<'a>, left_out: &mut Vec<Fault>) -> Result<Vec<&'n Node<'a>>, Fault> {
    let mut tasks = Vec::new();
    collect_tasks(root, &mut tasks, left_out)?;
    if tasks.is_empty() {
        return Err(
            Fault::new(super::NO_TASKS).help("list them under `userStories` or `tasks`, each with at least a `title`")
        );
    }
    Ok(tasks)
}

/// Finds the list of tasks, which may be wrapped (`master.tasks`) or split into groups (`phases[].tasks`).
fn collect_tasks<'n, 'a>(
    node: &'n Node<'a>,
    tasks: &mut Vec<&'n Node<'a>>,
    left_out: &mut Vec<Fault>,
) -> Result<(), Fault> {
    if let Value::List(items) = &node.value {
        for item in items {
            let is_group =
                item.get(FLAGS).is_none() && own_list(item).is_some_and(|list| list.node.items().iter().any(has_state));
            if is_group { collect_tasks(item, tasks, left_out)? } else { tasks.push(item) }
        }
        return Ok(());
    }
    let holders: Vec<_> = node.entries().iter().filter(|entry| holds_tasks(entry)).collect();
    let chosen = match (own_list(node), node.entry(&["master"]), holders.as_slice()) {
        (Some(list), ..) | (None, Some(list), _) | (None, None, &[list]) => list,
        (None, None, []) => return Ok(()),
        (None, None, several) => {
            let keys: Vec<_> = several.iter().map(|entry| format!("`{}`", entry.key)).collect();
            return Err(Fault::at(several[1].key_span.clone(), format!("{} all hold tasks", text::list(&keys)))
                .help("put the ones to run under `tasks`"));
        }
    };
    for other in holders.into_iter().filter(|other| !std::ptr::eq(*other, chosen)) {
        left_out.push(Fault::at(
            other.key_span.clone(),
            format!("`{}`: the tasks are read from `{}`", other.key, chosen.key),
        ));
    }
    collect_tasks(&chosen.node, tasks, left_out)
}

/// The list under one of the usual keys. One whose items have a state goes before one of mere descriptions.
fn own_list<'n, 'a>(node: &'n Node<'a>) -> Option<&'n Entry<'a>> {
    let lists = || {
        let entries = LISTS.iter().filter_map(|key| node.entry(&[key]));
        entries.filter(|entry| matches!(&entry.node.value, Value::List(items) if !items.is_empty()))
    };
    lists().find(|list| list.node.items().iter().any(has_state)).or_else(|| lists().next())
}

fn holds_tasks(entry: &Entry) -> bool {
    let is_list = matches!(entry.node.value, Value::List(_));
    let has_tasks = |item| own_list(item).is_some_and(|list| list.node.items().iter().any(Node::is_map));
    entry.node.items().iter().any(|item| is_list && has_state(item) || has_tasks(item))
}

fn has_state(item: &Node) -> bool {
    item.get(FLAGS).is_some() || item.get(STATUS).is_some()
}

fn task(item: &Node, writer: &Writer, warnings: &mut Vec<Fault>) -> Result<Task, Fault> {
    let fault = |message: &str| Fault::at(item.span.start..item.span.start, message);
    if !item.is_map() {
        return Err(fault("this task has no fields, so it cannot be ticked").help("write it as `title: …`"));
    }
    let id = item.text_of(IDS);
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
        priority: item.text_of(&["priority"]).and_then(priority),
        gates: item.get(&["gates"]).map_or(vec![], |node| gates(node, Origin::Task)),
        needs: listed(NEEDS)
            .filter_map(|node| {
                Some(Need { name: node.text().or(node.text_of(IDS))?.to_owned(), span: node.span.clone() })
            })
            .collect(),
        group: group.transpose()?,
        span: item.get(IDS).or(item.get(TITLES)).unwrap_or(item).span.clone(),
        mark,
        tick,
        untick,
        ..Task::default()
    })
}

/// Lower goes first.
pub(super) fn priority(word: &str) -> Option<f64> {
    match word.to_ascii_lowercase().as_str() {
        "critical" | "highest" | "urgent" | "blocker" => Some(0.0),
        "high" | "must" => Some(1.0),
        "medium" | "normal" | "should" => Some(2.0),
        "low" | "could" => Some(3.0),
        "lowest" => Some(4.0),
        number => number.trim_start_matches('p').parse().ok().filter(|number: &f64| number.is_finite()),
    }
}

fn gates(node: &Node, origin: Origin) -> Vec<Gate> {
    if node.is_map() {
        let named = node.entries().iter().filter(|entry| entry.node.flag().is_none());
        return named.filter_map(|entry| Some(Gate::new(&entry.key, entry.node.text()?, origin))).collect();
    }
    let commands = node.items().iter().filter_map(|item| item.text().or(item.text_of(&["command", "run"])));
    commands.map(|command| Gate::unnamed(command, origin)).collect()
}
