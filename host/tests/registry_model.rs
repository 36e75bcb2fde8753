//! Several registries on a simulated disk, with a fault or another process's write between any two operations.
#![cfg(unix)]

mod sim;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runcore_host::Text;
use runcore_host::registry::{BeginOptions, Filter, Registry, RegistryOptions, Run, Selection, State};
use sim::{Fault, Machine, Process};

#[derive(Clone, Copy, Debug)]
enum Call {
    Begin,
    Stage,
    Settle(State),
    Cancel,
    Supersede,
    Close,
}

/// What happens after so many operations of a call.
#[derive(Clone, Copy, Debug)]
enum Mishap {
    Fault(Fault),
    NeighbourBegins,
}

#[derive(Clone, Debug)]
struct Step {
    actor: usize,
    call: Call,
    pick: usize,
    mishap: Option<(usize, Mishap)>,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    use prop::sample::select;
    let call = prop_oneof![
        5 => Just(Call::Begin),
        4 => select(&[State::Succeeded, State::Failed, State::Cancelled]).prop_map(Call::Settle),
        3 => select(&[Call::Stage, Call::Stage, Call::Cancel, Call::Supersede, Call::Close]),
    ];
    let mishap = prop_oneof![
        select(&Fault::ERRORS).prop_map(Mishap::Fault),
        select(&Fault::CRASHES).prop_map(Mishap::Fault),
        Just(Mishap::NeighbourBegins),
    ];
    let step = (0..3usize, call, 0..100usize, prop::option::of((0..60usize, mishap)));
    prop::collection::vec(step.prop_map(|(actor, call, pick, mishap)| Step { actor, call, pick, mishap }), 40)
}

struct Actor {
    process: Process,
    registry: Registry,
    runs: Vec<Run>,
}

impl Actor {
    fn new(machine: &Machine) -> Self {
        let process = machine.spawn();
        let options = RegistryOptions { max_records: Some(1000), lock_timeout: Some(Duration::ZERO) };
        Self {
            registry: Registry::with_context("/a/home", options, &process.context()).unwrap(),
            process,
            runs: vec![],
        }
    }
}

/// What callers have been told of a run.
#[derive(Default)]
struct Promised {
    /// The first outcome that its owner chose, acknowledged or not.
    chosen: Option<State>,
    ended: Option<State>,
    cancel_requested: bool,
    superseded: bool,
}

struct Model {
    machine: Machine,
    actors: Vec<Actor>,
    promised: HashMap<Text, Promised>,
}

impl Model {
    fn play(&mut self, Step { actor, call, pick, mishap }: Step) {
        let neighbour = (actor + 1) % self.actors.len();
        let begun_meanwhile = Arc::new(Mutex::new(None));
        match mishap {
            Some((after, Mishap::Fault(fault))) => self.actors[actor].process.fail_after(after, fault),
            Some((after, Mishap::NeighbourBegins)) => {
                let (registry, begun) = (self.actors[neighbour].registry.clone(), begun_meanwhile.clone());
                let begin = move || *begun.lock().unwrap() = registry.begin("other", &BeginOptions::default()).ok();
                self.actors[actor].process.pause_after(after, begin);
            }
            None => {}
        }
        let acknowledged = self.call(actor, call, pick, neighbour);
        self.actors[actor].process.heal();
        assert!(acknowledged || mishap.is_some(), "{call:?} failed although nothing went wrong");
        if let Some(run) = begun_meanwhile.lock().unwrap().take() {
            self.adopt(neighbour, run);
        }
        if matches!(call, Call::Close) {
            self.actors[actor].process.kill();
        }
        // A restart takes long enough for a lock that lost its contents to go stale.
        self.machine.pass_time(60_000.0);
        for actor in self.actors.iter_mut().filter(|actor| actor.process.is_dead()) {
            *actor = Actor::new(&self.machine);
        }
    }

    fn adopt(&mut self, actor: usize, run: Run) {
        self.promised.insert(run.id().clone(), Promised::default());
        self.actors[actor].runs.push(run);
    }

    fn call(&mut self, actor: usize, call: Call, pick: usize, neighbour: usize) -> bool {
        let Actor { registry, runs, .. } = &self.actors[actor];
        let runs = if matches!(call, Call::Cancel | Call::Supersede) { &self.actors[neighbour].runs } else { runs };
        let Some(run) = runs.get(pick % runs.len().max(1)).filter(|_| !matches!(call, Call::Begin)) else {
            return registry.begin("merge", &BeginOptions::default()).map(|run| self.adopt(actor, run)).is_ok();
        };
        let promised = self.promised.get_mut(run.id()).unwrap();
        match call {
            Call::Begin | Call::Stage => run.stage("decide", None).is_ok(),
            Call::Settle(state) => {
                let first = *promised.chosen.get_or_insert(state);
                run.settle(&state.into()).map(|()| promised.ended = Some(first)).is_ok()
            }
            Call::Cancel => {
                let answer = registry.cancel(run.id().clone());
                answer.map(|answer| promised.cancel_requested |= answer.as_str() == "requested").is_ok()
            }
            Call::Supersede => {
                let selection = Selection { ids: Some(vec![run.id().clone()]), kind: None };
                registry.supersede(&selection).map(|_| promised.superseded = true).is_ok()
            }
            Call::Close => {
                let closed = registry.close().is_ok();
                for run in runs {
                    let promised = self.promised.get_mut(run.id()).unwrap();
                    let first = *promised.chosen.get_or_insert(State::Cancelled);
                    promised.ended = promised.ended.or(closed.then_some(first));
                }
                closed
            }
        }
    }

    fn check(&self) {
        let seen = Actor::new(&self.machine).registry.list(&Filter::default()).unwrap();
        let seen: HashMap<_, _> = seen.iter().map(|run| (&run.row.id, &run.row)).collect();
        for (id, promised) in &self.promised {
            let row = seen.get(id).unwrap_or_else(|| panic!("run {id} was acknowledged and is lost"));
            let has_owner = self.actors.iter().any(|actor| actor.runs.iter().any(|run| run.id() == id));
            let without_an_end = if has_owner { State::Running } else { State::Failed };
            match promised.ended {
                Some(state) => assert_eq!(row.state, state, "run {id} changed its result"),
                None => assert!([Some(without_an_end), promised.chosen].contains(&Some(row.state)), "{row:?}"),
            }
            assert!(!promised.cancel_requested || row.cancel_requested_at().is_some(), "{row:?} lost its request");
            assert!(!promised.superseded || row.superseded_at.is_some(), "{row:?} lost its mark");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("RUNCORE_SEEDS").map_or(300, |seeds| seeds.parse().unwrap()),
        rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_acknowledged_run_is_lost_and_no_result_changes(steps in steps()) {
        let machine = Machine::default();
        let actors = (0..3).map(|_| Actor::new(&machine)).collect();
        let mut model = Model { machine, actors, promised: HashMap::new() };
        for step in steps {
            model.play(step);
            model.check();
        }
    }
}
