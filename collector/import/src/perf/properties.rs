//! Whatever is done to a profile, its import neither panics nor invents records.

use super::{ibs_csv, mem_dump, script};
use crate::valgrind::{callgrind, dhat};
use crate::{Format, import_bytes};
use memlens_rows::{Batch, Sink, SinkError};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

#[derive(Default)]
struct Addresses(Vec<u64>);

impl Sink for Addresses {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        if let Batch::HardwareSamples(samples) = batch {
            self.0.extend(samples.iter().filter_map(|sample| Some(sample.access.addr?.0)));
        }
        Ok(())
    }
}

fn addresses(bytes: &[u8], format: Option<&'static Format>) -> Vec<u64> {
    let mut found = Addresses::default();
    let _ = import_bytes(bytes, format, &mut found);
    found.0
}

fn record(kind: u64, body: &[u64]) -> Vec<u8> {
    let head = (8 + 8 * body.len() as u64) << 48 | kind;
    [head].iter().chain(body).flat_map(|word| word.to_le_bytes()).collect()
}

/// The start of a pipe with one event, whose samples have these fields.
fn pipe(fields: u64) -> Vec<u8> {
    let attr = [64 << 32 | 4, 0x1cd, 1000, fields, 0, 2 << 15, 0, 0];
    [b"PERFILE2", &16u64.to_le_bytes()[..], &record(64, &attr)].concat()
}

/// A format, a file's head, and a piece for each sample.
type Form = (&'static Format, Vec<u8>, Vec<Vec<u8>>);

fn forms(addresses: &[u64]) -> Vec<Form> {
    let text =
        |line: fn(u64) -> String| addresses.iter().map(|&addr| line(addr).into_bytes()).collect();
    vec![
        (
            &super::file::FORMAT,
            pipe(0xc009),
            addresses.iter().map(|&addr| record(9, &[0x40_1000, addr, 30, 0x6810_0142])).collect(),
        ),
        (
            &script::FORMAT,
            Vec::new(),
            text(|addr| {
                format!(
                    "  a 7 1.5: 9 cpu/mem-loads/pp: {addr:16x} 68100142 |OP LOAD|LCK No  30 401000 f+0x1 (/no/a)\n"
                )
            }),
        ),
        (
            &mem_dump::FORMAT,
            b"# PID, TID, IP, ADDR, LOCAL WEIGHT, DSRC, SYMBOL\n".into(),
            text(|addr| format!("7 7 0x401000 {addr:#x} 30 0x68100142 /no/a:f\n")),
        ),
        (
            &ibs_csv::FORMAT,
            b"IbsOpRip,IbsLdOp,IbsStOp,IbsDcLinAd,Source_Line,\n".into(),
            text(|addr| format!("0x401000,1,0,{addr:#x},a.c:1,\n")),
        ),
    ]
}

const CALLGRIND: &str = "creator: callgrind\npositions: instr line\nevents: Ir Dr\nob=(1) /no/a\nfl=(1) a.c\nfn=(1) f\n\
    0x10 3 5 1\n+2 -1 7\ncfn=(1)\ncalls=2 0x10 3\n* * 99\ntotals: 12 1\n";
const DHAT: &str = r#"{"dhatFileVersion":2,"mode":"heap","pps":[{"tb":8,"tbk":1,"rb":4,"fs":[1,2]}],
    "ftbl":["[root]","0x1: malloc (in /no/a)","0x2: f (a.c:1:2)"]}"#;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(96)
    })]

    #[test]
    fn a_file_cut_anywhere_keeps_its_whole_samples(written in prop::collection::vec(1..u64::MAX, 2..12), cut: Index) {
        for (format, head, pieces) in forms(&written) {
            let whole = [head.clone(), pieces.concat()].concat();
            prop_assert_eq!(&addresses(&whole, None), &written, "{}", format.name);
            let first = head.len() + pieces[0].len();
            let length = first + cut.index(whole.len() - first);
            let ends = pieces.iter().scan(head.len(), |end, piece| {
                *end += piece.len();
                Some(*end)
            });
            let kept = ends.filter(|&end| end <= length).count();
            // A last line may lack only what follows the fields that matter.
            let found = addresses(&whole[..length], Some(format));
            prop_assert!(found == written[..kept] || found == written[..kept + 1], "{}", format.name);
        }
    }

    #[test]
    fn compressed_records_may_be_split_anywhere(written in prop::collection::vec(1..u64::MAX, 1..40), size in 1..200usize) {
        let (_, mut file, pieces) = forms(&written).remove(0);
        for piece in zstd::encode_all(&pieces.concat()[..], 1).unwrap().chunks(size) {
            file.extend(((8 + piece.len() as u64) << 48 | 81).to_le_bytes().iter().chain(piece));
        }
        prop_assert_eq!(addresses(&file, None), written);
    }

    #[test]
    fn any_records_of_any_layout_are_survived(
        fields in 0..1u64 << 25,
        records in prop::collection::vec(
            (prop_oneof![1..16u64, 64..84u64], prop::collection::vec(prop_oneof![0..5u64, any::<u64>()], 0..24)),
            0..12,
        ),
    ) {
        let body = records.iter().flat_map(|(kind, body)| record(*kind, body));
        let found = addresses(&pipe(fields).into_iter().chain(body).collect::<Vec<_>>(), None);
        prop_assert!(found.len() <= 24 * records.len());
    }

    #[test]
    fn damaged_text_is_survived(edits in prop::collection::vec((any::<Index>(), "[ (),:=|+*\"\\[\\]0-9a-fxé\x01\t\n-]{0,20}", 0..6usize), 1..5)) {
        let joined = |(format, head, pieces): Form| (format, [head, pieces.concat()].concat());
        let others = [(&callgrind::CALLGRIND, CALLGRIND.into()), (&dhat::FORMAT, DHAT.into())];
        for (format, mut bytes) in forms(&[0x1000, 0x2000]).into_iter().map(joined).chain(others) {
            for (at, text, removed) in &edits {
                let at = at.index(bytes.len());
                bytes.splice(at..bytes.len().min(at + removed), text.bytes());
            }
            prop_assert!(addresses(&bytes, Some(format)).len() <= 2 + edits.len());
        }
    }

    #[test]
    fn a_trace_decodes_alike_in_any_two_pieces(noise in prop::collection::vec(any::<u8>(), 0..200), cut: Index) {
        let write = [&[2, 0xb2][..], &[7; 8], &[0x3d, 0x34, 0x12]].concat();
        let sync = [2, 0x82].repeat(8);
        let bytes = [&sync[..], &write, &noise, &[0; 16], &sync, &write].concat();
        let (first, second) = bytes.split_at(cut.index(bytes.len()));
        let decode = |pieces: &[&[u8]]| {
            let (mut pt, mut spe) = (super::pt::Decoder::default(), super::spe::Decoder::default());
            let (mut items, mut records, mut rests) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
            for piece in pieces {
                let [for_pt, for_spe] = rests.map(|rest| [&rest[..], piece].concat());
                rests = [pt.decode(&for_pt, &mut items).to_vec(), spe.decode(&for_spe, &mut records).to_vec()];
            }
            (items, records)
        };
        let whole = decode(&[&bytes]);
        let is_ours = |item: &&_| matches!(item, super::pt::Item::Write { ip: 0x1234, payload: 0x0707_0707_0707_0707, .. });
        prop_assert_eq!(whole.0.iter().filter(is_ours).count(), 2);
        prop_assert_eq!(decode(&[first, second]), whole);
    }
}
