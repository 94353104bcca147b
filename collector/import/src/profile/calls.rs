//! The call chains of a profile's samples, as a calling-context tree.

use crate::{Result, Rows};
use memlens_rows::*;
use rustc_hash::FxHashMap;

/// Twice the kernel's default. The innermost frames are kept.
pub const MAX_DEPTH: usize = 256;
/// Chains that would need more are charged to their longest known beginning.
const MAX_NODES: usize = 1 << 19;

/// A tree of addresses, since their functions are not known until the end.
#[derive(Default)]
pub struct Calls {
    nodes: Vec<Node>,
    ids: FxHashMap<(Option<u32>, SiteId), u32>,
    shortened: u64,
}

struct Node {
    parent: Option<u32>,
    /// What the samples that ended here stand for. Its context is set at the end.
    share: ContextShare,
}

impl Calls {
    /// `callers` come innermost first.
    pub fn share(&mut self, site: SiteId, callers: &[SiteId]) -> Option<&mut ContextShare> {
        let mut parent = None;
        let mut is_whole = callers.len() <= MAX_DEPTH;
        for &site in callers[..callers.len().min(MAX_DEPTH)].iter().rev().chain([&site]) {
            if let Some(&known) = self.ids.get(&(parent, site)) {
                parent = Some(known);
            } else if self.nodes.len() < MAX_NODES {
                let id = self.nodes.len() as u32;
                self.ids.insert((parent, site), id);
                self.nodes
                    .push(Node { parent, share: ContextShare { site, ..Default::default() } });
                parent = Some(id);
            } else {
                is_whole = false;
                break;
            }
        }
        self.shortened += u64::from(!is_whole);
        Some(&mut self.nodes[parent? as usize].share)
    }

    pub fn shares(&mut self) -> impl Iterator<Item = &mut ContextShare> {
        self.nodes.iter_mut().map(|node| &mut node.share)
    }

    /// Merges the addresses of each function, and gives inlined functions contexts of their own.
    pub fn send<'a>(
        self,
        mut location_of: impl FnMut(SiteId) -> &'a Location,
        files: &[SourceFile],
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let (mut contexts, mut shares) = (Vec::<Context>::new(), Vec::new());
        let mut ids: FxHashMap<_, ContextId> = FxHashMap::default();
        // By node: its innermost context, and the frame that calls its children.
        let mut ends: Vec<(Option<ContextId>, Option<&Frame>)> = Vec::new();
        for Node { parent, share } in self.nodes {
            let location = location_of(share.site);
            let (mut context, mut call) = parent.map_or((None, None), |node| ends[node as usize]);
            let bare = location.frames.is_empty().then_some(None);
            for frame in location.frames.iter().rev().map(Some).chain(bare) {
                let function = frame.map_or(&location.function, |frame| &frame.function);
                let id = *ids.entry((context, location.module, function)).or_insert_with(|| {
                    let id = ContextId(contexts.len() as u32);
                    let file = call.and_then(|call| files.get(call.file?.index()));
                    contexts.push(Context {
                        id,
                        parent: context,
                        function: function.as_deref().map(String::from),
                        module: Some(location.module),
                        file: file.map(|file| file.path.clone()),
                        line: call.and_then(|call| call.line),
                    });
                    id
                });
                (context, call) = (Some(id), frame);
            }
            ends.push((context, call));
            if let Some(context) = context.filter(|_| share.samples > 0) {
                shares.push(ContextShare { context, ..share });
            }
        }
        rows.count(Stat::ShortenedCallChains, self.shortened);
        if contexts.is_empty() {
            return Ok(());
        }
        rows.store_only(Batch::Contexts(&contexts))?;
        let parents: Vec<_> = contexts.iter().map(|context| context.parent).collect();
        rows.analyze(AnalysisInput::CallTree { parents: &parents, shares: &shares })
    }
}
