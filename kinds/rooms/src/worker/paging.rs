//! Stops paging that would never end.
//!
//! Graph has been seen to send the same page for ever, each time under a new link. So pages are compared
//! by what they hold, and counted as well.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

/// A page may be replayed now and then, so a single repeat proves nothing.
const MOST_COPIES: u32 = 3;
/// Empty pages are normal while Graph skips over changes outside the window.
const MOST_EMPTY: u32 = 50;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EndlessPaging {
    #[error("Graph keeps sending the same page")]
    Repeating,
    #[error("Graph had more after {0} pages; raise max_pages if there really is that much")]
    TooLong(u32),
}

#[derive(Debug)]
pub struct PageGuard {
    max_pages: u32,
    pages: u32,
    copies: HashMap<u64, u32>,
}

impl PageGuard {
    pub fn new(max_pages: u32) -> Self {
        Self { max_pages, pages: 0, copies: HashMap::new() }
    }

    /// Takes a page that is not the last, and says whether to ask for another.
    pub fn admit<T: Hash>(&mut self, items: &[T]) -> Result<(), EndlessPaging> {
        self.pages += 1;
        if self.pages >= self.max_pages {
            return Err(EndlessPaging::TooLong(self.pages));
        }
        // A sum, so that the same items in another order are the same page.
        let copies = self.copies.entry(items.iter().map(hash).fold(0, u64::wrapping_add)).or_default();
        *copies += 1;
        let most = if items.is_empty() { MOST_EMPTY } else { MOST_COPIES };
        if *copies > most { Err(EndlessPaging::Repeating) } else { Ok(()) }
    }
}

fn hash(item: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    item.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_that_come_round_again_and_again_are_stopped_in_any_order() {
        let mut guard = PageGuard::new(500);
        let pages = [["a", "b"], ["c", "d"], ["b", "a"], ["d", "c"]].into_iter().cycle().take(7);
        let verdicts: Vec<_> = pages.map(|page| guard.admit(&page)).collect();
        assert!(verdicts[..6].iter().all(Result::is_ok));
        assert_eq!(verdicts[6], Err(EndlessPaging::Repeating));
    }

    #[test]
    fn a_few_empty_pages_are_normal_and_all_pages_are_counted() {
        let mut guard = PageGuard::new(10);
        assert!((1..10).all(|_| guard.admit::<&str>(&[]).is_ok()));
        assert_eq!(guard.admit::<&str>(&[]), Err(EndlessPaging::TooLong(10)));
    }
}
