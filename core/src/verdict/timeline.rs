//! Lists of events in log order, to be searched by time although a clock may have been set back.

use std::cmp::Ordering;

use super::Stamp;

/// The ids of some events, in log order.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timeline<'a> {
    pub ids: &'a [u32],
    /// Where their times go backwards. Between two such places a binary search works.
    setbacks: &'a [u32],
}

impl Timeline<'_> {
    /// Of its first so many events, the index of the last that is not too late and is late enough.
    #[inline(always)]
    pub fn last(
        &self,
        among: usize,
        in_time: impl Fn(u32) -> bool,
        late_enough: impl Fn(u32) -> bool,
    ) -> Option<usize> {
        let mut ids = &self.ids[..among.min(self.ids.len())];
        let mut setbacks = &self.setbacks[..self.setbacks.partition_point(|&start| (start as usize) < ids.len())];
        loop {
            let start = setbacks.split_off_last().map_or(0, |&start| start as usize);
            let ascending = ids.split_off(start..)?;
            let all_in_time = in_time(*ascending.last()?);
            let count = if all_in_time { ascending.len() } else { ascending.partition_point(|&id| in_time(id)) };
            if count > 0 && late_enough(ascending[count - 1]) {
                return Some(start + count - 1);
            }
        }
    }
}

/// Most timelines have one event, which needs no list.
#[derive(Clone, Copy, Debug)]
enum Slot {
    Empty,
    One(u32),
    List(u32),
}

#[derive(Debug)]
struct List {
    ids: Vec<u32>,
    setbacks: Vec<u32>,
}

/// A [`Timeline`] for each small number.
#[derive(Debug, Default)]
pub(crate) struct Timelines {
    slots: Vec<Slot>,
    lists: Vec<List>,
}

impl Timelines {
    pub fn with_keys(count: usize) -> Self {
        Self { slots: vec![Slot::Empty; count], lists: Vec::new() }
    }

    /// Adds the event after those that a key has so far.
    #[inline(always)]
    pub fn push(&mut self, key: usize, id: u32, ts: impl Fn(u32) -> Stamp) {
        if key >= self.slots.len() {
            self.slots.resize(key + 1, Slot::Empty);
        }
        let index = match self.slots[key] {
            Slot::Empty => return self.slots[key] = Slot::One(id),
            Slot::List(index) => index as usize,
            Slot::One(first) => {
                self.slots[key] = Slot::List(self.lists.len() as u32);
                self.lists.push(List { ids: vec![first], setbacks: Vec::new() });
                self.lists.len() - 1
            }
        };
        let List { ids, setbacks } = &mut self.lists[index];
        if ids.last().is_some_and(|&last| ts(last).ms().partial_cmp(&ts(id).ms()).is_none_or(Ordering::is_gt)) {
            setbacks.push(ids.len() as u32);
        }
        ids.push(id);
    }

    #[inline]
    pub fn get(&self, key: usize) -> Timeline<'_> {
        match self.slots.get(key) {
            None | Some(Slot::Empty) => Timeline::default(),
            Some(Slot::One(id)) => Timeline { ids: std::slice::from_ref(id), setbacks: &[] },
            Some(&Slot::List(index)) => {
                let List { ids, setbacks } = &self.lists[index as usize];
                Timeline { ids, setbacks }
            }
        }
    }
}
