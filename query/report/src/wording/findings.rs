//! Each finding's name, evidence and remedy.

use super::{bytes, count};
use memlens_rows::{Batch, Finding, FindingText, Sink, SinkError};

/// Passes measures on, with the words for each different finding of the project's lines.
pub struct WithFindingTexts<'a>(pub &'a mut dyn Sink);

impl Sink for WithFindingTexts<'_> {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        self.0.accept(batch)?;
        let Batch::ProjectLines(lines) = batch else { return Ok(()) };
        let mut texts: Vec<FindingText> = Vec::new();
        for finding in lines.iter().filter_map(|line| line.measures.detail.finding.as_ref()) {
            if texts.iter().all(|text| text.finding != *finding) {
                let (title, advice) = (finding_title(finding).into(), finding_text(finding));
                texts.push(FindingText { finding: finding.clone(), title, advice });
            }
        }
        self.0.accept(Batch::FindingTexts(&texts))
    }
}

/// A few words, for a headline or a table cell.
pub fn finding_title(finding: &Finding) -> &'static str {
    match finding {
        Finding::PointerChase => "Pointer chase",
        Finding::LargeStride { .. } => "Large stride",
        Finding::PartialLines { .. } => "Partly used lines",
        Finding::SetConflicts { .. } => "Set conflicts",
        Finding::TlbBound { .. } => "TLB-bound",
        Finding::BandwidthBound => "Bandwidth-bound",
        Finding::ExposedMisses => "Exposed misses",
        Finding::ScatteredMisses => "Scattered misses",
        Finding::DependentMisses => "Dependent misses",
        Finding::FalseSharing { .. } => "False sharing",
        Finding::TrueSharing { .. } => "True sharing",
        Finding::BinarySearch => "Binary search",
        Finding::PageFaults { .. } => "Page faults",
        Finding::LockedInstructions => "Locked instructions",
        Finding::SpinWait => "Spin-wait",
        Finding::FailedForwarding { .. } => "Failed store forwarding",
    }
}

/// The evidence, then the remedy.
pub fn finding_text(finding: &Finding) -> String {
    let at =
        |other: &Option<String>| other.as_ref().map_or(String::new(), |at| format!(" at {at}"));
    match finding {
        Finding::PointerChase => "Each address comes from the previous load, so no prefetch can \
            help. Store the nodes in visiting order, or walk several chains at once."
            .to_owned(),
        Finding::LargeStride { stride } => format!(
            "Each access is {} from the last, so it fetches a whole line for one element. Swap \
             the loops, or transpose the data, so that the inner loop walks adjacent elements.",
            bytes(stride.unsigned_abs())
        ),
        Finding::PartialLines { used_bytes } => format!(
            "Only {used_bytes} of the 64 bytes of each fetched line are used. Split the struct, \
             and keep the fields that this loop needs in an array of their own."
        ),
        Finding::SetConflicts { stride } => format!(
            "The data would fit the cache, but addresses {} apart compete for a few of its sets. \
             Pad each row by 64 bytes.",
            bytes(stride.unsigned_abs())
        ),
        Finding::TlbBound { pages } => format!(
            "The accesses range over {} pages, more than the TLB holds, and page walks take most \
             of the time. Use huge pages (madvise with MADV_HUGEPAGE), or pack the data closer.",
            count(*pages)
        ),
        Finding::BandwidthBound => "The hardware prefetches this stream, but memory cannot \
            deliver it any faster. Move fewer bytes: use smaller elements, or do all passes over \
            one cache-sized block before the next."
            .to_owned(),
        Finding::ExposedMisses => "The misses are independent, but so much work lies between them \
            that few overlap. Prefetch the address some iterations ahead, or load a batch first."
            .to_owned(),
        Finding::ScatteredMisses => "The addresses are scattered and the misses overlap already, \
            so a prefetch gains little. Sort or partition the accesses, or shrink the data."
            .to_owned(),
        Finding::DependentMisses => "The address comes from a load that misses too, so one miss \
            follows the other. Store the data in place of the pointer to it, as a flat hash table \
            or an array of values does."
            .to_owned(),
        Finding::BinarySearch => "Each probe waits for the comparison before it, but has only two \
            places to go. Prefetch both possible next probes, or lay the keys out as a B-tree."
            .to_owned(),
        Finding::PageFaults { is_repeated: true } => "The same memory goes back to the kernel and \
            is mapped again, and each time its pages are cleared anew. Keep the buffer, and reuse it."
            .to_owned(),
        Finding::PageFaults { is_repeated: false } => "The first touch of each page goes to the \
            kernel. Reuse memory that is mapped already, or ask for huge pages (madvise with \
            MADV_HUGEPAGE)."
            .to_owned(),
        Finding::SpinWait => "The thread waits here for another, so faster memory would not help. \
            Share the work more evenly, or use fewer threads or fewer barriers."
            .to_owned(),
        Finding::LockedInstructions => "Each atomic operation holds up the core, although it hits \
            the cache. Work on a plain local copy, and publish the result once."
            .to_owned(),
        Finding::FailedForwarding { load_bytes, store_bytes } => format!(
            "A load of {load_bytes} bytes reads what a store of {store_bytes} has just written in \
             part, and must wait until that is in the cache. Read the data as it was written, or \
             write it whole."
        ),
        Finding::FalseSharing { other } => format!(
            "Another thread uses other bytes of the same cache line{}, and each write takes the \
             line from the other core. Align each thread's data to 64 bytes.",
            at(other)
        ),
        Finding::TrueSharing { other } => format!(
            "Another thread uses the same bytes{}, and each write takes the line from the other \
             core. Give each thread its own copy, and combine them at the end.",
            at(other)
        ),
    }
}
