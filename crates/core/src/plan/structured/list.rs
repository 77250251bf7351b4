//! Finds the tasks in a tree: a list or a map, which may be wrapped (`master.tasks`) or grouped (`phases[].tasks`).

use super::TITLES;
use super::mark::{FLAGS, STATUS};
use crate::Fault;
use crate::doc::{Entry, Node, Value};
use crate::plan::NO_TASKS;
use crate::text::{self, same_key};

pub(super) const LISTS: &[&str] =
    &["userStories", "tasks", "stories", "units", "features", "items", "requirements", "todos"];
/// The first keys of `LISTS`, whose items are tasks even when they have parts with a state.
const PLAINLY_TASKS: usize = 3;
const GROUPS: &[&str] = &["phases", "epics", "milestones", "sprints"];

/// A task, and its key if it stands in a map.
pub(super) type Item<'n, 'a> = (&'n Node<'a>, Option<&'n str>);

pub(super) fn find<'n, 'a>(root: &'n Node<'a>, left_out: &mut Vec<Fault>) -> Result<Vec<Item<'n, 'a>>, Fault> {
    let mut search = Search { tasks: Vec::new(), left_out };
    match root.value {
        Value::List(_) => search.members(root, false)?,
        _ => search.holder(root)?,
    }
    if search.tasks.is_empty() {
        return Err(Fault::new(NO_TASKS).help("list them under `userStories` or `tasks`, each with at least a `title`"));
    }
    Ok(search.tasks)
}

struct Search<'n, 'a, 'f> {
    tasks: Vec<Item<'n, 'a>>,
    left_out: &'f mut Vec<Fault>,
}

impl<'n, 'a> Search<'n, 'a, '_> {
    /// Takes the tasks under one key of a map.
    fn holder(&mut self, node: &'n Node<'a>) -> Result<(), Fault> {
        let holders: Vec<_> = node.entries().iter().filter(|entry| holds_tasks(entry)).collect();
        let usual = |keys| holders.iter().copied().find(|entry| is_one_of(entry, keys));
        // A list of mere descriptions, such as `features`, does not go before phases that have a state.
        let own = own_list(node).filter(|list| {
            is_one_of(list, &LISTS[..PLAINLY_TASKS]) && list.node.items().iter().any(Node::is_map)
                || holders.is_empty()
                || holds_tasks(list)
        });
        let chosen =
            match (own.or_else(|| usual(&["master"])).or_else(|| usual(LISTS)).or_else(|| usual(GROUPS)), &holders[..])
            {
                (Some(list), _) | (None, &[list]) => list,
                (None, []) => return Ok(()),
                (None, several) => {
                    let keys: Vec<_> = several.iter().map(|entry| format!("`{}`", entry.key)).collect();
                    return Err(Fault::at(
                        several[1].key_span.clone(),
                        format!("{} all hold tasks", text::list(&keys)),
                    )
                    .help("put the ones to run under `tasks`"));
                }
            };
        for other in holders.into_iter().filter(|other| !std::ptr::eq(*other, chosen)) {
            let message = format!("`{}`: the tasks are read from `{}`", other.key, chosen.key);
            self.left_out.push(Fault::at(other.key_span.clone(), message));
        }
        if chosen.node.is_map() && !is_keyed(chosen) {
            return self.holder(&chosen.node);
        }
        self.members(&chosen.node, is_one_of(chosen, &LISTS[..PLAINLY_TASKS]))
    }

    /// Takes the items of a list, or the values of a map: each a task or a group of them.
    fn members(&mut self, node: &'n Node<'a>, plainly_tasks: bool) -> Result<(), Fault> {
        let is_group = |item: &Node| {
            if !item.entries().iter().any(|entry| entry.node.items().iter().any(Node::is_map)) {
                return false;
            }
            let inner = own_list(item).map_or(&[][..], |list| list.node.items());
            let has_groups = || item.entry(GROUPS).is_some_and(holds_tasks);
            match (has_state(item), plainly_tasks) {
                (true, true) => false,
                (true, false) => item.get(FLAGS).is_none() && (inner.iter().any(has_state) || has_groups()),
                (false, true) => inner.iter().any(has_state),
                (false, false) => {
                    inner.iter().any(|task| has_state(task) || task.get(TITLES).is_some()) || has_groups()
                }
            }
        };
        let members: Vec<_> = members(node).map(|(item, key)| (item, key, is_group(item))).collect();
        let has_groups = members.iter().any(|(_, _, is_group)| *is_group);
        for (item, key, is_group) in members {
            match &item.value {
                Value::List(_) => self.members(item, plainly_tasks)?,
                _ if is_group => self.holder(item)?,
                _ if has_groups && item.get(LISTS).is_some_and(|list| list.items().is_empty()) => {}
                // A stray dash in YAML.
                Value::Null => {}
                _ => self.tasks.push((item, key)),
            }
        }
        Ok(())
    }
}

fn members<'n, 'a>(node: &'n Node<'a>) -> impl Iterator<Item = Item<'n, 'a>> {
    let items = if node.is_map() { &[] } else { node.items() };
    items.iter().map(|item| (item, None)).chain(node.entries().iter().map(|entry| (&entry.node, Some(&*entry.key))))
}

fn is_one_of(entry: &Entry, keys: &[&str]) -> bool {
    keys.iter().any(|key| same_key(key, &entry.key))
}

/// `tasks: {T1: {…}}` or `features: {core: […]}`, where the keys are names of the user's own.
fn is_keyed(entry: &Entry) -> bool {
    let is_collection = |member: &Entry| matches!(member.node.value, Value::Map(_) | Value::List(_));
    entry.node.is_map()
        && (is_one_of(entry, LISTS) || is_one_of(entry, GROUPS))
        && entry.node.entries().iter().all(is_collection)
}

/// The list under one of the usual keys. One whose items have a state goes before one of mere descriptions.
fn own_list<'n, 'a>(node: &'n Node<'a>) -> Option<&'n Entry<'a>> {
    let is_list = |entry: &Entry| matches!(&entry.node.value, Value::List(items) if !items.is_empty());
    if !node.entries().iter().any(|entry| is_list(entry) && is_one_of(entry, LISTS)) {
        return None;
    }
    let lists = || LISTS.iter().filter_map(|key| node.entry(&[key])).filter(|entry| is_list(entry));
    lists().find(|list| list.node.items().iter().any(has_state)).or_else(|| lists().next())
}

fn holds_tasks(entry: &Entry) -> bool {
    let has_tasks = |item: &Node| {
        own_list(item).is_some_and(|list| list.node.items().iter().any(Node::is_map))
            || item.entry(GROUPS).is_some_and(holds_tasks)
    };
    if entry.node.is_map() && !is_keyed(entry) {
        return has_tasks(&entry.node);
    }
    members(&entry.node).flat_map(|(member, _)| member.items()).any(|item| has_state(item) || has_tasks(item))
}

fn has_state(item: &Node) -> bool {
    item.get(FLAGS).is_some() || item.get(STATUS).is_some()
}
