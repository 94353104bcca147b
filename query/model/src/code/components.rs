//! Strongly connected components, by Tarjan's algorithm without recursion.

use crate::lists::Lists;

const UNSEEN: u32 = 0;
const DONE: u32 = u32::MAX;

/// The components of the graph on `0..count`. Each comes after all that it has edges to.
pub fn components<I>(count: usize, edges: impl Fn(u32) -> I) -> Lists<u32>
where
    I: Iterator<Item = u32>,
{
    let mut found = Lists::default();
    // A node's own number while it is new, then the lowest number that it is known to reach.
    let mut low = vec![UNSEEN; count];
    let (mut open, mut path) = (Vec::new(), Vec::new());
    let mut numbered = 0;
    for root in 0..count as u32 {
        let mut entering = (low[root as usize] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = entering.take() {
                numbered += 1;
                low[node as usize] = numbered;
                open.push(node);
                path.push((node, numbered, edges(node)));
            }
            let Some((node, number, rest)) = path.last_mut() else { break };
            let (node, number) = (*node as usize, *number);
            match rest.next() {
                Some(next) if low[next as usize] == UNSEEN => entering = Some(next),
                Some(next) => low[node] = low[node].min(low[next as usize]),
                None => {
                    path.pop();
                    if low[node] == number {
                        while low[node] != DONE
                            && let Some(member) = open.pop()
                        {
                            low[member as usize] = DONE;
                            found.push(member);
                        }
                        found.close();
                    } else if let Some(&(parent, ..)) = path.last() {
                        low[parent as usize] = low[parent as usize].min(low[node]);
                    }
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn agrees_with_the_transitive_closure(edges in prop::collection::vec((0..12u32, 0..12u32), 0..30)) {
            let graph = Lists::group(12, edges.iter().copied());
            let found = components(12, |node| graph.get(node as usize).iter().copied());
            let mut reach: Vec<u32> = (0..12).map(|node| 1 << node).collect();
            for _ in 0..12 {
                for &(from, to) in &edges {
                    reach[from as usize] |= reach[to as usize];
                }
            }
            let place = |node: u32| found.iter().position(|members| members.contains(&node)).unwrap();
            for (a, b) in (0..12).flat_map(|a| (0..12).map(move |b| (a, b))) {
                let (forth, back) = (reach[a as usize] >> b & 1 == 1, reach[b as usize] >> a & 1 == 1);
                prop_assert_eq!(place(a) == place(b), forth && back);
                prop_assert!(!forth || place(a) >= place(b));
            }
        }
    }
}
