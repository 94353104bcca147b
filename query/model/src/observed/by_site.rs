//! One figure of every site. A profile has few of the possible figures, and the others take no room.

use memlens_rows::SiteId;

/// Ends at the last site that was given a value.
#[derive(Default)]
pub struct BySite<T>(Vec<T>);

impl<T: Default> BySite<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, site: SiteId) -> Option<&T> {
        self.0.get(site.index())
    }

    pub fn entry(&mut self, site: SiteId) -> &mut T {
        self.0.resize_with(self.0.len().max(site.index() + 1), T::default);
        &mut self.0[site.index()]
    }
}

impl<T: Default + Copy + PartialEq> BySite<T> {
    pub fn value(&self, site: SiteId) -> T {
        self.get(site).copied().unwrap_or_default()
    }

    pub fn set(&mut self, site: SiteId, value: T) {
        if value != self.value(site) {
            *self.entry(site) = value;
        }
    }
}
