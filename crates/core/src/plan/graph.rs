//! Ids and dependencies. A plan that gets through here has unique ids and no cycle.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};

use super::{Dialect, MAX_NEEDS, Mark, Need, Plan, Task, too_many};
use crate::Fault;
use crate::text;

/// A suggestion costs a pass over the plan, so faults get one only until this many ids have been compared.
const SUGGESTIONS: usize = 5_000;

pub(super) fn link(plan: &mut Plan) -> Result<(), Vec<Fault>> {
    let mut faults = Vec::new();
    let mut equals: HashMap<String, usize> = HashMap::new();
    for (at, task) in plan.tasks.iter_mut().enumerate() {
        if task.id.is_empty() {
            let id = text::file_name(&text::one_line(&task.title));
            let seen = equals.entry(id.clone()).or_default();
            *seen += 1;
            task.id = if *seen == 1 { id } else { format!("{id}-{seen}") };
            task.id_is_made_up = true;
        }
        if plan.index.insert(task.id.clone(), at).is_some() {
            let message = format!("the id {} is used twice", task.id);
            faults.push(Fault::at(task.span.clone(), message).help("give each task its own id"));
        }
    }
    resolve_needs(plan, &mut faults)?;
    chain_groups(plan)?;
    faults.extend(cycles(&plan.tasks.iter().map(|task| task.depends_on.clone()).collect::<Vec<_>>()).iter().map(
        |cycle| {
            let ids: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|&at| plan.tasks[at].id.as_str()).collect();
            let message = format!("these tasks wait for each other: {}", text::head(&ids.join(" → "), 400));
            Fault::at(plan.tasks[cycle[0]].span.clone(), message).help("remove one of the dependencies")
        },
    ));
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

const KINDS: [&str; 6] = ["task", "phase", "milestone", "step", "story", "stories"];

/// The word before a number, if it is one such as "task", and the rest in lower-case letters, digits and dots.
fn kind_and_rest(name: &str) -> (Option<&'static str>, String) {
    let name: String = name.to_lowercase().chars().filter(|c| c.is_alphanumeric() || *c == '.').collect();
    let kind = KINDS.into_iter().find(|kind| name.starts_with(kind));
    let rest = kind.map_or(&*name, |kind| name[kind.len()..].trim_start_matches('s'));
    (kind.map(|kind| if kind == "stories" { "story" } else { kind }), rest.trim_matches('.').to_owned())
}

/// `Task 3`, `task-3` and `#3` name the same task as `3`.
fn loose(name: &str) -> String {
    kind_and_rest(name).1
}

/// The letters before an id's number: `us` for `US-7`, and nothing for `Task 7`.
fn shape(name: &str) -> Option<String> {
    let mut name = loose(name);
    name.truncate(name.find(|c: char| c.is_ascii_digit())?);
    Some(name)
}

/// Finds the tasks that are not named by their exact id.
struct Names {
    loose: HashMap<String, Option<usize>>,
    shapes: HashSet<String>,
    kinds: HashSet<&'static str>,
}

impl Names {
    fn of(tasks: &[Task]) -> Self {
        let ids = || tasks.iter().filter(|task| !task.id_is_made_up).map(|task| &*task.id);
        let kinds = ids().filter_map(|id| kind_and_rest(id).0).collect();
        Self { loose: names(tasks), shapes: ids().filter_map(shape).collect(), kinds }
    }

    /// `Phase 1` is not `Task 1`, nor the task numbered 1.
    fn is_of_other_kind(&self, name: &str) -> bool {
        let (kind, rest) = kind_and_rest(name);
        let is_other = |kind| !self.kinds.contains(kind) && matches!(kind, "phase" | "milestone");
        kind.is_some_and(is_other) && rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
    }

    fn is_like_an_id(&self, name: &str) -> bool {
        !self.is_of_other_kind(name) && shape(name).is_some_and(|shape| self.shapes.contains(&shape))
    }

    /// `Some(None)` for a name that several tasks share.
    fn find(&self, plan: &Plan, name: &str) -> Option<Option<usize>> {
        if self.is_of_other_kind(name) {
            return None;
        }
        // Where no task has an id, a number can only be a place in the list.
        let place =
            name.parse::<usize>().ok().filter(|place| self.shapes.is_empty() && (1..=plan.tasks.len()).contains(place));
        self.loose.get(&loose(name)).copied().or(place.map(|place| Some(place - 1)))
    }
}

fn resolve_needs(plan: &mut Plan, faults: &mut Vec<Fault>) -> Result<(), Fault> {
    let names = std::cell::LazyCell::new(|| Names::of(&plan.tasks));
    let (mut found, mut warnings) = (Vec::new(), Vec::new());
    for (at, task) in plan.tasks.iter().enumerate() {
        let mut last = None;
        for Need { name, span, is_firm, ends_range } in &task.needs {
            if name.eq_ignore_ascii_case("none") {
                continue;
            }
            // Task Master names a subtask `3.2`.
            let parent = || plan.position(name.split_once('.').filter(|(_, part)| part.parse::<u32>().is_ok())?.0);
            let target = plan.position(name).map(Some).or_else(|| names.find(plan, name));
            let fault = |what| Fault::at(span.clone(), format!("{} depends on {name}, which {what}", task.id));
            match (target, parent()) {
                (Some(Some(target)), _) => {
                    let between = last.filter(|_| *ends_range).map_or(0..0, |first| first + 1..target);
                    found.extend(between.filter(|&need| need != at).chain([target]).map(|need| (at, need)));
                }
                (None, Some(parent)) => found.extend((parent != at).then_some((at, parent))),
                // What a finished task waited for no longer matters, and may have been archived.
                _ if task.mark.is_settled() => {}
                (Some(None), _) => {
                    faults.push(fault("could be several tasks").help("give the task an id and use that"))
                }
                (None, None) if *is_firm || names.is_like_an_id(name) => {
                    let ids = plan.tasks.iter().map(|task| task.id.as_str()).filter(|id| *id != task.id);
                    let near = (faults.len() * plan.tasks.len() < SUGGESTIONS && name.len() < 100)
                        .then(|| text::closest(name, ids))
                        .flatten();
                    faults.push(
                        fault("is not in the plan").help("add that task, or remove the dependency").suggest(near),
                    );
                }
                (None, None) => warnings.push(fault("is not a task, so nothing waits for it")),
            }
            last = target.flatten();
            if found.len() > MAX_NEEDS {
                return Err(too_many(MAX_NEEDS, "dependencies"));
            }
        }
    }
    plan.warnings.append(&mut warnings);
    plan.states_order |= !found.is_empty();
    for (at, target) in found {
        plan.tasks[at].depends_on.push(target);
    }
    Ok(())
}

/// Loose ids, then titles. `None` marks a name that several tasks share.
fn names(tasks: &[Task]) -> HashMap<String, Option<usize>> {
    let collect = |name: fn(&Task) -> &str| {
        let mut names = HashMap::new();
        for (at, task) in tasks.iter().enumerate() {
            names.entry(loose(name(task))).and_modify(|shared| *shared = None).or_insert(Some(at));
        }
        names
    };
    let mut names = collect(|task| &task.title);
    names.extend(collect(|task| &task.id));
    names
}

/// Phases follow each other, and each group follows the group before it.
fn chain_groups(plan: &mut Plan) -> Result<(), Fault> {
    let mut groups: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
    for (at, task) in plan.tasks.iter_mut().enumerate() {
        let needs_none = task.needs.iter().any(|need| need.name == "none");
        if plan.dialect == Dialect::Phases && task.depends_on.is_empty() && !needs_none {
            task.depends_on.extend(at.checked_sub(1));
        }
        if let Some(group) = task.group {
            groups.entry(group).or_default().push(at);
        }
    }
    plan.states_order |= plan.dialect == Dialect::Phases || !groups.is_empty();
    let (mut earlier, mut count): (&[usize], _) = (&[], 0);
    for members in groups.values() {
        count += earlier.len() * members.len();
        if count > MAX_NEEDS {
            return Err(too_many(MAX_NEEDS, "dependencies").help("make its parallel groups smaller"));
        }
        members.iter().for_each(|&at| plan.tasks[at].depends_on.extend(earlier));
        // A finished group does not stand between an open one before it and those after.
        if earlier.is_empty() || members.iter().any(|&at| !plan.tasks[at].mark.is_settled()) {
            earlier = members;
        }
    }
    for task in &mut plan.tasks {
        task.depends_on.sort_unstable();
        task.depends_on.dedup();
    }
    Ok(())
}

fn dependents(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut dependents = vec![Vec::new(); needs.len()];
    for (at, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|&need| dependents[need].push(at));
    }
    dependents
}

/// Each node after all that it needs, and otherwise lowest `rank` first. Nodes in or behind a cycle are missing.
fn sorted(needs: &[Vec<usize>], rank: &[usize]) -> Vec<usize> {
    let dependents = dependents(needs);
    let mut waiting: Vec<_> = needs.iter().map(Vec::len).collect();
    let entry = |at: usize| (std::cmp::Reverse(rank[at]), at);
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|&at| waiting[at] == 0).map(entry).collect();
    let mut order = Vec::with_capacity(needs.len());
    while let Some((_, at)) = ready.pop() {
        order.push(at);
        for &next in &dependents[at] {
            waiting[next] -= 1;
            if waiting[next] == 0 {
                ready.push(entry(next));
            }
        }
    }
    order
}

/// Cycles that share no node.
pub fn cycles(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut stuck = vec![true; needs.len()];
    sorted(needs, &vec![0; needs.len()]).into_iter().for_each(|at| stuck[at] = false);
    let mut visited = vec![false; needs.len()];
    let mut cycles = Vec::new();
    for start in (0..needs.len()).filter(|&at| stuck[at]) {
        let (mut path, mut at) = (Vec::new(), start);
        while !std::mem::replace(&mut visited[at], true) {
            path.push(at);
            at = needs[at].iter().copied().find(|&need| stuck[need]).expect("a stuck node needs a stuck node");
        }
        cycles.extend(path.iter().position(|&step| step == at).map(|from| path.split_off(from)));
    }
    cycles
}

impl Plan {
    /// What each task still waits for.
    pub fn open_needs(&self) -> Vec<Vec<usize>> {
        let is_open = |need: &usize| !self.tasks[*need].mark.is_settled();
        self.tasks.iter().map(|task| task.depends_on.iter().copied().filter(is_open).collect()).collect()
    }

    fn by_priority(&self, a: usize, b: usize) -> Ordering {
        let priority = |at: usize| self.tasks[at].priority.unwrap_or(f64::INFINITY);
        priority(a).total_cmp(&priority(b)).then(a.cmp(&b))
    }

    /// The open tasks, most urgent first. With `chains_first`, the longest remaining chain goes before priority.
    pub fn by_urgency(&self, needs: &[Vec<usize>], chains_first: bool) -> Vec<usize> {
        let mut chain = vec![0; needs.len()];
        if chains_first {
            for at in sorted(needs, &chain.clone()).into_iter().rev().filter(|&at| self.tasks[at].mark == Mark::Open) {
                needs[at].iter().for_each(|&need| chain[need] = chain[need].max(chain[at] + 1));
            }
        }
        let mut open: Vec<_> = (0..needs.len()).filter(|&at| self.tasks[at].mark == Mark::Open).collect();
        open.sort_by(|&a, &b| chain[b].cmp(&chain[a]).then(self.by_priority(a, b)));
        open
    }

    /// The open tasks that can be reached, in the order in which one slot takes them.
    pub fn order(&self) -> Vec<&Task> {
        let mut needs = self.open_needs();
        let mut rank = vec![0; needs.len()];
        self.by_urgency(&needs, false).into_iter().enumerate().for_each(|(place, at)| rank[at] = place);
        for at in (0..needs.len()).filter(|&at| self.tasks[at].mark == Mark::Held) {
            needs[at].push(at);
        }
        sorted(&needs, &rank).into_iter().map(|at| &self.tasks[at]).filter(|task| task.mark == Mark::Open).collect()
    }

    /// The most open tasks at any one depth of the graph: about how many can run side by side.
    pub fn width(&self, needs: &[Vec<usize>]) -> usize {
        let mut depth = vec![0; needs.len()];
        let mut at_depth = vec![0; needs.len() + 1];
        for at in sorted(needs, &depth.clone()).into_iter().filter(|&at| self.tasks[at].mark == Mark::Open) {
            depth[at] = needs[at].iter().map(|&need| depth[need] + 1).max().unwrap_or(0);
            at_depth[depth[at]] += 1;
        }
        at_depth.into_iter().max().unwrap_or(0)
    }
}
