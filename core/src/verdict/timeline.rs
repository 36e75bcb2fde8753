//! Lists of events in log order, to be searched by time although a clock may have been set back.

use std::cmp::Ordering;

/// The ids of some events, in log order. It falls into stretches in which time does not go backwards.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timeline<'a> {
    pub ids: &'a [u32],
    /// Where each stretch but the first begins.
    breaks: &'a [u32],
}

impl Timeline<'_> {
    /// Of its first so many events, the index of the last that is both early enough and late enough.
    #[inline]
    pub fn last(
        &self,
        among: usize,
        is_early_enough: impl Fn(u32) -> bool,
        is_late_enough: impl Fn(u32) -> bool,
    ) -> Option<usize> {
        let mut end = among.min(self.ids.len());
        let mut breaks = &self.breaks[..self.breaks.partition_point(|&start| (start as usize) < end)];
        while end > 0 {
            let start = breaks.split_off_last().map_or(0, |&start| start as usize);
            let stretch = &self.ids[start..end];
            let early_enough = if is_early_enough(self.ids[end - 1]) {
                stretch.len()
            } else {
                stretch.partition_point(|&id| is_early_enough(id))
            };
            if early_enough > 0 && is_late_enough(stretch[early_enough - 1]) {
                return Some(start + early_enough - 1);
            }
            end = start;
        }
        None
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
    /// Adds an event after those that a key has so far. `ts` gives the time of an event.
    #[inline]
    pub fn push(&mut self, key: u32, id: u32, ts: impl Fn(u32) -> f64) {
        let key = key as usize;
        if key >= self.slots.len() {
            self.slots.resize(key + 1, Slot::Empty);
        }
        let index = match self.slots[key] {
            Slot::Empty => {
                self.slots[key] = Slot::One(id);
                return;
            }
            Slot::One(first) => {
                self.slots[key] = Slot::List(self.lists.len() as u32);
                self.lists.push(List { ids: vec![first], breaks: Vec::new() });
                self.lists.len() - 1
            }
            Slot::List(index) => index as usize,
        };
        let List { ids, breaks } = &mut self.lists[index];
        let is_out_of_order = |&last: &u32| ts(last).partial_cmp(&ts(id)).is_none_or(Ordering::is_gt);
        if ids.last().is_some_and(is_out_of_order) {
            breaks.push(ids.len() as u32);
        }
        ids.push(id);
    }

    #[inline]
    pub fn get(&self, key: u32) -> Timeline<'_> {
        match self.slots.get(key as usize) {
            None | Some(Slot::Empty) => Timeline::default(),
            Some(Slot::One(id)) => Timeline { ids: std::slice::from_ref(id), breaks: &[] },
            Some(&Slot::List(index)) => {
                let List { ids, breaks } = &self.lists[index as usize];
                Timeline { ids, breaks }
            }
        }
    }
}
