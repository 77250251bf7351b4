//! Drives the engine through thousands of seeded worlds, with random graphs, failures, conflicts, flaky gates and
//! crashes, and checks the promises after every step.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZeroU32;
use std::sync::Arc;

use fastrand::Rng;
use jiff::{Timestamp, ToSpan};

use super::*;
use crate::agent::{AgentError, ErrorClass, Role, Usage};
use crate::config::Settings;
use crate::gate::{Gate, Origin};
use crate::message::Verdict;
use crate::plan::{Landing, Mark, Plan};

/// A version of one task's code.
#[derive(Clone)]
struct Code {
    task: String,
    base: Oid,
    broken: bool,
    /// Red together with this task, unless it was in the base.
    clashes_with: Option<String>,
    conflicts: bool,
    needs_pass: bool,
    passed: bool,
}

#[derive(Clone, Default)]
struct Commit {
    parent: Oid,
    tasks: Vec<String>,
    gated: bool,
}

struct World {
    rng: Rng,
    now: Timestamp,
    state: State,
    journal: Vec<String>,
    start: Start,
    /// The branch, which outlives a crash.
    tip: Oid,
    plan: Arc<Plan>,
    commits: HashMap<Oid, Commit>,
    code: HashMap<String, Code>,
    /// What the jobs will report, by time.
    pending: BTreeMap<(Timestamp, u64), Event>,
    serial: u64,
    refused: HashSet<String>,
    trouble: f64,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let tasks: Vec<_> = (0..rng.usize(1..10))
            .map(|at| {
                let needs: Vec<_> = (0..at).filter(|_| rng.f64() < 0.2).map(|need| format!("T{need}")).collect();
                serde_json::json!({"id": format!("T{at}"), "title": "t", "passes": false, "priority": rng.u8(..3), "dependsOn": needs})
            })
            .collect();
        let plan = Arc::new(Plan::parse("prd.json", serde_json::to_string(&tasks).unwrap().as_bytes()).unwrap());
        let settings = Settings {
            jobs: NonZeroU32::new(rng.u32(1..6)),
            gate_jobs: NonZeroU32::new(rng.u32(0..3)),
            max_retries: Some(rng.u32(0..4)),
            ..Settings::default()
        };
        let settings = Settings { red: Some(seed.is_multiple_of(4)), ..settings };
        let agents = Role::ALL.into_iter().map(|role| (role, vec!["one".to_owned(), "two".to_owned()])).collect();
        let (tip, trouble) = (Oid("base".to_owned()), [0.0, 0.1, 0.3][rng.usize(..3)]);
        Self {
            rng,
            now: Timestamp::UNIX_EPOCH,
            state: State::default(),
            journal: Vec::new(),
            start: Start { settings, agents, ..Start::default() },
            commits: [(tip.clone(), Commit::default())].into(),
            tip,
            plan,
            code: HashMap::new(),
            pending: BTreeMap::new(),
            serial: 0,
            refused: HashSet::new(),
            trouble,
        }
    }

    fn unlucky(&mut self) -> bool {
        self.rng.f64() < self.trouble
    }

    fn record(&mut self, event: Event) {
        match &event {
            Event::SentBack { task, setback: Setback::Red(_) } => {
                assert!(self.code[task].broken, "{task} was charged for another's red")
            }
            Event::Judged { task, verdict: Some(Verdict::Pass), .. } => self.code.get_mut(task).unwrap().passed = true,
            Event::Judged { task, verdict: Some(Verdict::Fail), .. } => _ = self.refused.insert(task.clone()),
            _ => {}
        }
        self.state.apply(self.now, &event);
        if !event.is_passing() {
            self.journal.push(serde_json::to_string(&Entry { event, at: self.now }).unwrap());
        }
    }

    fn later(&mut self, seconds: i64, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.serial += 1;
            self.pending.insert((self.now + seconds.seconds(), self.serial), event);
        }
    }

    /// Starts, or starts again after a crash, from the journal and the branch alone.
    fn boot(&mut self) {
        self.pending.clear();
        self.state = State::default();
        for line in &self.journal {
            let entry: Entry = serde_json::from_str(line).unwrap();
            self.state.apply(entry.at, &entry.event);
        }
        self.state.set_plan(self.plan.clone());
        self.record(Event::RunStarted(Box::new(Start { tip: self.tip.clone(), ..self.start.clone() })));
    }

    fn call(&mut self, slot: usize, role: Role, id: String, agent: String) {
        let task = self.plan.task(&id).unwrap().clone();
        let reference =
            TaskRef { id: id.clone(), title: task.title.clone(), fingerprint: task.fingerprint().to_owned() };
        self.record(Event::CallStarted { slot, role, task: Some(reference), attempt: 0, agent, log: String::new() });
        let mut events = vec![Event::CallEnded { slot, millis: 0, usage: Usage::default() }];
        if self.unlucky() && self.rng.bool() {
            let class = [ErrorClass::UsageLimit, ErrorClass::Outage, ErrorClass::Other][self.rng.usize(..3)];
            events.push(Event::Interrupted { slot, error: Some(AgentError::new(class, "")) });
        } else if role == Role::Verify {
            let verdict = if self.unlucky() { self.rng.bool().then_some(Verdict::Fail) } else { Some(Verdict::Pass) };
            events.push(Event::Judged { task: id, verdict, words: String::new() });
        } else if role == Role::Red {
            let work = self.rng.bool().then(|| Work {
                base: self.code.get(&id).map_or(&self.tip, |code| &code.base).clone(),
                commit: Oid::default(),
            });
            events.push(if slot < ADVERSARY_SLOTS {
                Event::Fitted { task: id, work }
            } else {
                Event::Drafted { task: id, draft: work }
            });
        } else if role == Role::Architect {
            events.push(Event::Diagnosed { task: id, diagnosis: String::new() });
        } else {
            assert!(
                task.depends_on.iter().all(|&need| self.plan.tasks[need].mark == Mark::Done),
                "{id} started too early"
            );
            let doubt = self.unlucky().then(String::new);
            let clashes_with = self
                .unlucky()
                .then(|| format!("T{}", self.rng.usize(..self.plan.tasks.len())))
                .filter(|other| *other != id);
            let needs_pass = doubt.is_some() || self.refused.contains(&id);
            let code = Code {
                task: id.clone(),
                base: self.tip.clone(),
                broken: self.unlucky(),
                clashes_with,
                conflicts: self.unlucky(),
                needs_pass,
                passed: false,
            };
            self.code.insert(id.clone(), code);
            let work = Some(Work { base: self.tip.clone(), commit: Oid::default() });
            events.push(Event::WorkSaved { task: id.clone(), work, unchanged: false, notes: None });
            events.push(Event::Proposed {
                task: id,
                proposal: Proposal { code: self.serial.to_string(), doubt, summary: String::new(), accepts: false },
            });
        }
        let seconds = self.rng.i64(1..30);
        self.later(seconds, events);
    }

    fn check(&mut self, slot: usize, task: Option<String>, parent: Oid) {
        let beside = self.state.checking_slots().count();
        assert!(self.start.settings.gate_jobs.is_none_or(|most| beside < most.get() as usize));
        self.record(Event::CheckStarted { slot, task: task.clone(), parent: parent.clone(), stage: Stage::All });
        let Some(code) = task.map(|task| self.code[&task].clone()) else {
            return self.later(1, [Event::CheckEnded { slot, outcome: CheckOutcome::Green { commit: parent } }]);
        };
        if code.conflicts && parent != code.base {
            return self.later(0, [Event::CheckEnded { slot, outcome: CheckOutcome::Conflict { files: vec![] } }]);
        }
        let has = |commit: &Oid, task: &String| self.commits[commit].tasks.contains(task);
        let clashes = code.clashes_with.is_some_and(|other| has(&parent, &other) && !has(&code.base, &other));
        let is_red = code.broken || clashes || beside > 0 && self.unlucky();
        let commit = Oid(format!("c{}", self.commits.len()));
        let tasks = self.commits[&parent].tasks.iter().cloned().chain([code.task]).collect();
        self.commits.insert(commit.clone(), Commit { parent, tasks, gated: !is_red });
        self.later(0, [Event::Built { slot, commit: commit.clone() }]);
        let red = Red {
            gate: Gate::new("test", "t", Origin::Config),
            output: String::new(),
            log: String::new(),
            set_aside: vec![],
        };
        let seconds = self.rng.i64(1..10);
        self.later(
            seconds,
            [Event::CheckEnded {
                slot,
                outcome: if is_red { CheckOutcome::Red(red) } else { CheckOutcome::Green { commit } },
            }],
        );
    }

    fn land(&mut self, id: String, commit: Oid) {
        let (built, task, code) = (&self.commits[&commit], self.plan.task(&id).unwrap(), &self.code[&id]);
        assert!(built.gated && built.parent == self.tip && built.tasks.last() == Some(&id), "{id} landed ungated");
        assert!(task.mark == Mark::Open && !self.commits[&self.tip].tasks.contains(&id), "{id} landed twice");
        assert!(
            task.depends_on.iter().all(|&need| built.tasks.contains(&self.plan.tasks[need].id)),
            "{id} landed too early"
        );
        assert!(code.passed || !code.needs_pass, "{id} landed unverified");
        self.plan = Arc::new(self.plan.tick(&[Landing::of(task, "")]).unwrap());
        self.tip = commit.clone();
        if self.unlucky() && self.unlucky() {
            return self.boot();
        }
        self.record(Event::Landed { task: id, commit });
        self.state.set_plan(self.plan.clone());
    }

    fn run(&mut self) -> Ending {
        self.boot();
        for _ in 0..20_000 {
            assert!(self.state.jobs.range(..ADVERSARY_SLOTS).count() <= self.start.settings.jobs());
            if self.unlucky() && self.rng.f64() < 0.01 {
                self.boot();
            }
            match schedule(&self.state, self.now) {
                Action::Record(event) => self.record(event),
                Action::Call { slot, .. } | Action::Check { slot, .. } if self.state.jobs.contains_key(&slot) => {
                    panic!("slot {slot} is taken")
                }
                Action::Call { slot, role, task, agent, .. } => self.call(slot, role, task.unwrap(), agent),
                Action::Check { slot, task, parent, .. } => self.check(slot, task, parent),
                Action::Land { task, commit } => self.land(task, commit),
                Action::Wait(until) => {
                    match self.pending.first_entry().filter(|next| until.is_none_or(|until| next.key().0 <= until)) {
                        Some(next) => {
                            let ((at, _), event) = next.remove_entry();
                            self.now = at;
                            self.record(event);
                        }
                        None => self.now = until.expect("the run waits for nothing"),
                    }
                }
                Action::End(ending) => return ending,
            }
        }
        panic!("the run does not end");
    }
}

#[test]
fn nothing_lands_ungated_twice_or_early_and_every_run_ends() {
    let mut complete = 0;
    for seed in 0..3000 {
        let mut world = World::new(seed);
        let run = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| world.run()));
        let ending = run.unwrap_or_else(|_| {
            panic!("seed {seed}:\n{}", world.journal[world.journal.len().saturating_sub(30)..].join("\n"))
        });
        let is_blocked = world.state.records.values().any(|record| record.blocked.is_some());
        match ending {
            Ending::Complete => complete += 1,
            Ending::Blocked | Ending::ThreeBlocked => assert!(is_blocked, "seed {seed} gave up with nothing blocked"),
            other => assert!(matches!(other, Ending::Agent { .. }), "seed {seed} ended with {other:?}"),
        }
        if world.trouble == 0.0 && world.start.settings.red != Some(true) {
            assert_eq!(world.state.calls as usize, world.plan.tasks.len(), "seed {seed} wasted a call");
        }
    }
    assert!(complete > 2000, "only {complete} runs were complete");
}
