//! Lists of events in log order, to be searched by time although a clock may have been set back.

use std::cmp::Ordering;

use super::Stamp;

/// The ids of some events, in log order.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timeline<'a> {
    pub ids: &'a [u32],
    /// Where each stretch but the first begins. For a search by time, that is where the times go backwards.
    breaks: &'a [u32],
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
        let mut breaks = &self.breaks[..self.breaks.partition_point(|&start| (start as usize) < ids.len())];
        loop {
            let start = breaks.split_off_last().map_or(0, |&start| start as usize);
            let ascending = ids.split_off(start..)?;
            let all_in_time = in_time(*ascending.last()?);
            let count = if all_in_time { ascending.len() } else { ascending.partition_point(|&id| in_time(id)) };
            if count > 0 && late_enough(ascending[count - 1]) {
                return Some(start + count - 1);
            }
        }
    }

    /// The index of the last event in the same stretch as another.
    pub fn last_of_stretch(&self, index: usize) -> Option<usize> {
        let next = self.breaks.get(self.breaks.partition_point(|&start| start as usize <= index));
        (index < self.ids.len()).then(|| next.map_or(self.ids.len(), |&start| start as usize) - 1)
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
    breaks: Vec<u32>,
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
        self.push_or_break(key, id, |last| ts(last).ms().partial_cmp(&ts(id).ms()).is_none_or(Ordering::is_gt));
    }

    /// The same, where `breaks_after` says whether it begins a stretch, given the event before it.
    #[inline(always)]
    pub fn push_or_break(&mut self, key: usize, id: u32, breaks_after: impl FnOnce(u32) -> bool) {
        if key >= self.slots.len() {
            self.slots.resize(key + 1, Slot::Empty);
        }
        let index = match self.slots[key] {
            Slot::Empty => return self.slots[key] = Slot::One(id),
            Slot::List(index) => index as usize,
            Slot::One(first) => {
                self.slots[key] = Slot::List(self.lists.len() as u32);
                self.lists.push(List { ids: vec![first], breaks: Vec::new() });
                self.lists.len() - 1
            }
        };
        let List { ids, breaks } = &mut self.lists[index];
        if ids.last().is_some_and(|&last| breaks_after(last)) {
            breaks.push(ids.len() as u32);
        }
        ids.push(id);
    }

    #[inline]
    pub fn get(&self, key: usize) -> Timeline<'_> {
        match self.slots.get(key) {
            None | Some(Slot::Empty) => Timeline::default(),
            Some(Slot::One(id)) => Timeline { ids: std::slice::from_ref(id), breaks: &[] },
            Some(&Slot::List(index)) => {
                let List { ids, breaks } = &self.lists[index as usize];
                Timeline { ids, breaks }
            }
        }
    }
}
