//! Many short lists in two allocations.

#[derive(Debug, Clone)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<T: Copy> Lists<T> {
    /// Sorts items into `count` lists by their keys, keeping their order within each list.
    pub fn group(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0u32; count + 1];
        let mut filler = None;
        for (key, item) in pairs.clone() {
            starts[key as usize + 1] += 1;
            filler = Some(item);
        }
        for key in 0..count {
            starts[key + 1] += starts[key];
        }
        let mut items = filler.map_or(Vec::new(), |item| vec![item; starts[count] as usize]);
        let mut next = starts.clone();
        for (key, item) in pairs {
            items[next[key as usize] as usize] = item;
            next[key as usize] += 1;
        }
        Self { starts, items }
    }

    /// Adds to the list that [`Lists::close`] will end.
    pub fn push(&mut self, item: T) {
        self.items.push(item);
    }

    pub fn close(&mut self) {
        self.starts.push(self.items.len() as u32);
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn get(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[T]> + ExactSizeIterator {
        (0..self.count()).map(|key| self.get(key))
    }
}
